"""The Twisted services that give the scheduler its processes, files and socket."""
