"""The ``uninstall-agent`` command."""

from bosssched.cli.service_command import ServiceCommand, join_lines
from bosssched.service import (
    native_manager,
)
from bosssched.service.live_runs import live_runs


class UninstallAgent(ServiceCommand):
    """Remove the service file.

    Jobs and history stay. Nothing is stopped: the commands that stop the
    service, and with it any live run, are printed for you or for sh to run.
    """

    example = "boss-sched uninstall-agent | sh"

    def change_files(self) -> None:
        manager, runs = native_manager(), live_runs(self.served_home())
        removed = manager.remove()
        commands = manager.unload_commands if removed else ()
        said = f"Nothing to remove: there is no {manager.file}"
        if removed:
            said = f"Removed {manager.file}"
        if runs and (removed or self.is_piped):
            said += f"\nStopping the service interrupts {runs}."
        if self.is_piped:
            # The file may have gone at an earlier call, whose commands nobody ran.
            self.print_script(manager.unload_commands, said)
            return
        self.report(
            {
                "platform": manager.name,
                "file": str(manager.file),
                "removed": removed,
                "commands": commands,
            },
            join_lines(
                said,
                "Now stop the service:" if removed else "",
                *(f"  {command}" for command in commands),
            ),
        )
