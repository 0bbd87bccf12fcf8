"""Makes ``boss-sched`` a subcommand of twist and twistd."""

from twisted.application.service import ServiceMaker

boss_sched = ServiceMaker(
    "boss-sched",
    "bosssched.daemon.tap",
    "A job scheduler for one user on one machine.",
    "boss-sched",
)
