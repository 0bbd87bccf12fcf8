"""A job that names a home of its own gets that one, as any variable of its ``env``."""

from bosssched.scheduler.interfaces import Role


def test_its_check_its_run_and_its_hook_get_it(world):
    own = {"BOSS_SCHED_HOME": "/other"}
    world.add(env=own, wait_for=["ready"], on_success=["ping"])
    world.advance(3571)
    world.exit()
    world.exit()
    for role in (Role.CHECK, Role.RUN, Role.HOOK):
        [process] = world.started(role)
        assert process.launch.env["BOSS_SCHED_HOME"] == "/other"
