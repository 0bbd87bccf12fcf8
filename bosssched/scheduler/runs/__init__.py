"""A run, from the commit that starts it to its record and its hook."""
