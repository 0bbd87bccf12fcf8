"""The checks behind ``boss-sched doctor``, which say why jobs do not run."""
