"""The control socket: its listener, its protocol and the handlers of requests."""
