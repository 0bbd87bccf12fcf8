"""Parses times, durations, schedules and job settings, for options and TOML alike."""
