"""The changes that users make to jobs.

Each is a change to one transaction, so a request that is refused half way leaves
nothing behind.
"""
