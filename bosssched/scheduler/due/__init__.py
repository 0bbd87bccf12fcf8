"""Decides when due jobs start, allowing for pauses, checks, clocks and time zones."""
