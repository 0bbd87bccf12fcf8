"""The ``install-agent`` command."""

from bosssched.cli.output.phrases import HOW_TO_ALLOW_NOTICES
from bosssched.cli.service_command import ServiceCommand, join_lines
from bosssched.client import Client
from bosssched.service import (
    find_current_executable,
    get_native_manager,
    install_service,
    script,
)
from bosssched.service.live_runs import describe_live_runs


class InstallAgent(ServiceCommand):
    """Write the service file that keeps the daemon running.

    It holds this executable's path, the home and your present PATH. Nothing
    is started: the commands that load the service are printed. Piped to sh,
    they wait for live runs to end, and leave the daemon answering.
    """

    example = "boss-sched install-agent | sh"

    def change_files(self) -> None:
        manager, served = get_native_manager(), self.find_installed_service_home()
        # old_home is the home that the service moves away from, if it moves.
        old_home = None if served.path == self.home.path else served
        install_service(manager, self.home)
        message, runs = f"Wrote {manager.file}", describe_live_runs(self.home)
        if old_home:
            message += (
                f"\nThe service leaves {old_home.path}, whose jobs then no longer run. "
                f"'{Client(old_home.path).cli} install-agent | sh' moves it back."
            )
            runs = ", ".join(filter(None, [runs, describe_live_runs(old_home)]))
        notices = HOW_TO_ALLOW_NOTICES if manager.name == "launchd" else ""
        if self.is_piped:
            lines = script.build_install_lines(
                manager, find_current_executable(), self.home, old_home
            )
            wait_notice = runs and f"The script waits for {runs}; Ctrl-C calls it off."
            self.print_script(lines, message, notices, wait_notice)
            return
        commands = [*manager.load_commands, *manager.linger_commands]
        self.print_result(
            {"platform": manager.name, "file": str(manager.file), "commands": commands},
            join_lines(
                message,
                f"To load the service, run '{self.client.cli} install-agent | sh'.",
                "Or stop any daemon that you started by hand, and run:",
                *(f"  {command}" for command in commands),
                runs and f"Those commands would interrupt {runs}.",
                notices,
            ),
        )
