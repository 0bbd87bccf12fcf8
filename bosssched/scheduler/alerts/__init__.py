"""Computes each job's health, and notifies the user of trouble.

Trouble passes through the modules in this order:

1. ``bad_records`` stores a failure or a skip in the job's state, until a success.
2. ``trouble`` computes the job's trouble from that and from conditions that hold now,
   and forgets what is stored once it has ended. A new ``TroubleKind`` starts here.
3. ``fixes`` and ``health`` give it a command to type, and words.
4. ``pending`` decides when to report it, and ``notifier`` sends the message.
"""
