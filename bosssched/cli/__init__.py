"""The command line: a client of the socket, with a module per family of commands."""
