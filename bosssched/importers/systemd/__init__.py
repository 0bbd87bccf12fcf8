"""Turns a systemd timer, with the service that it starts, into a job.

The units are read from their files, so an import needs no running systemd.
"""
