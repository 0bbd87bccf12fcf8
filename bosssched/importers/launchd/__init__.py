"""Turns a launchd agent into a job."""
