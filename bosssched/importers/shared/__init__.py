"""What the importers of crontabs, launchd agents and systemd timers share."""
