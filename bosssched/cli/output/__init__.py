"""Formats the daemon's replies as text for people.

Commands must start instantly, so nothing here loads the model, attrs or typing.
"""
