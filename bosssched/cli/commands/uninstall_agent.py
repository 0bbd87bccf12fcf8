"""The ``uninstall-agent`` command."""

from bosssched.cli.service_command import ServiceCommand, join_lines
from bosssched.service import (
    get_native_manager,
)
from bosssched.service.live_runs import describe_live_runs


class UninstallAgent(ServiceCommand):
    """Remove the service file and the watchdog.

    Jobs and history are kept. It stops nothing itself, but prints the commands
    that stop the daemon, and with it any running jobs. Pipe them to sh.
    """

    example = "boss-sched uninstall-agent | sh"

    def change_files(self) -> None:
        manager, runs = (
            get_native_manager(),
            describe_live_runs(self.find_installed_service_home()),
        )
        removed = manager.remove()
        commands = manager.unload_commands if removed else ()
        message = f"Nothing to remove: there is no {manager.file}"
        if removed:
            message = f"Removed {manager.file}"
        if runs and (removed or self.is_piped):
            message += f"\nStopping the service interrupts {runs}."
        if self.is_piped:
            # Even with no file: an earlier call may have left the service running.
            self.print_script(manager.unload_commands, message)
            return
        self.print_result(
            {
                "platform": manager.name,
                "file": str(manager.file),
                "removed": removed,
                "commands": commands,
            },
            join_lines(
                message,
                "Now stop the service:" if removed else "",
                *(f"  {command}" for command in commands),
            ),
        )
