"""The commands, with a module for each family.

``main`` imports only the module of the command that was chosen, so a family that needs
the model does not slow the others.
"""
