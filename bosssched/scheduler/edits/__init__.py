"""Makes the changes to jobs that users request: add, update, remove, apply and so on.

Each request works on its own copy of the transaction, so one that is refused half way
changes nothing.
"""
