"""Starts runs and hooks, tracks them while they are live, and records how they end."""
