"""The ``install-agent`` command."""

from bosssched.cli.output.phrases import HOW_TO_ALLOW_NOTICES
from bosssched.cli.service_command import ServiceCommand, join_lines
from bosssched.client import Client
from bosssched.lookup import find_program
from bosssched.service import get_native_manager, install_service, script
from bosssched.service.live_runs import describe_live_runs
from bosssched.service.manager import ServiceManager


class InstallAgent(ServiceCommand):
    """Set up the daemon as a launchd or systemd service that starts at login.

    This writes the service file, and a watchdog that notifies you if the daemon
    is ever down. Jobs get the PATH that you have now.

    It starts nothing itself, but prints the commands that do. Pipe them to sh:
    they wait for any running jobs to end, and then start the daemon.
    """

    example = "boss-sched install-agent | sh"

    def change_files(self) -> None:
        manager, served = get_native_manager(), self.find_installed_service_home()
        # old_home is the home that the service moves away from, if it moves.
        old_home = None if served.path == self.home.path else served
        config = install_service(manager, self.home)
        message, runs = f"Wrote {manager.file}", describe_live_runs(self.home)
        if old_home:
            message += (
                f"\nThe service will no longer run the jobs in {old_home.path}. To "
                f"go back to those: {Client(old_home.path).cli} install-agent | sh"
            )
            runs = ", ".join(filter(None, [runs, describe_live_runs(old_home)]))
        notes = self._list_notes(manager, config.path)
        if self.is_piped:
            lines = script.build_install_lines(
                manager, config.executable, self.home, old_home, notes
            )
            wait_notice = runs and f"The script waits for {runs}; Ctrl-C cancels it."
            self.print_script(lines, message, wait_notice)
            return
        commands = [*manager.load_commands, *manager.watchdog_commands]
        self.print_result(
            {
                "platform": manager.name,
                "file": str(manager.file),
                "commands": commands,
                "notes": notes,
            },
            join_lines(
                message,
                f"To load the service, run '{self.client.cli} install-agent | sh'.",
                "Or stop any daemon that you started by hand, and run:",
                *(f"  {command}" for command in commands),
                runs and f"Those commands would interrupt {runs}.",
                *(f"\n{note}" for note in notes),
            ),
        )

    def _list_notes(self, manager: ServiceManager, path: str) -> list[str]:
        """Return what the user must know after the install, the most important last.

        *path* is the service's PATH.
        """
        if manager.name == "launchd":
            return [HOW_TO_ALLOW_NOTICES]
        notes = [manager.linger_advice]
        if not find_program("notify-send", None, path):
            notes.append(
                "You will get no desktop notifications, as notify-send is missing.\n"
                "Install the package libnotify-bin (Debian, Ubuntu) or libnotify.\n"
                "If there is no desktop, have a command of your own report failed\n"
                "jobs. It can't report that the daemon itself is down.\n"
                f"  {self.client.cli} notify -- COMMAND"
            )
        return notes
