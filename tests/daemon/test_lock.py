import fcntl
import os
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from bosssched.daemon.lock import AlreadyRunning, HomeLock
from tests.daemon.wire import temporary_home


class HomeLockTests(SynchronousTestCase):
    def setUp(self):
        self.home = temporary_home(self)
        self.lock, self.file = HomeLock(self.home), Path(self.home.lock)

    def lock_the_file_alone(self):
        """As version 0.1 does."""
        file = self.enterContext(self.file.open("a"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def test_nobody_else_gets_the_home(self):
        self.assertRaises(AlreadyRunning, HomeLock, self.home)
        self.assertRaises(BlockingIOError, self.lock_the_file_alone)

    def test_the_pid_is_written_at_once_and_its_line_is_left_open(self):
        self.assertEqual(self.file.read_text(), str(os.getpid()))

    def test_a_try_that_fails_keeps_no_lock(self):
        home = temporary_home(self)
        os.makedirs(home.lock)
        self.assertRaises(IsADirectoryError, HomeLock, home)
        os.rmdir(home.lock)
        self.assertTrue(HomeLock(home).has_home())

    def test_the_pid_replaces_a_longer_text(self):
        self.file.write_text("9" * 30)
        self.lock.write_pid(is_listening=True)
        self.assertEqual(self.file.read_text(), f"{os.getpid()}\n")

    def test_a_deleted_file_lets_nobody_in_and_is_put_back(self):
        self.file.unlink()
        self.assertRaises(AlreadyRunning, HomeLock, self.home)
        self.lock.renew()
        self.assertEqual(self.file.read_text(), f"{os.getpid()}\n")
        self.assertRaises(BlockingIOError, self.lock_the_file_alone)

    def test_a_pid_that_was_copied_over_ours_is_put_right(self):
        self.file.write_text("1\n")
        self.lock.renew()
        self.assertEqual(self.file.read_text(), f"{os.getpid()}\n")

    def test_a_new_file_that_another_has_locked_is_theirs(self):
        self.file.unlink()
        self.lock_the_file_alone()
        self.assertRaises(AlreadyRunning, self.lock.renew)

    def test_another_directory_of_the_same_name_is_not_the_home(self):
        self.assertTrue(self.lock.has_home())
        os.rename(self.home.path, self.home.path + ".old")
        self.assertFalse(self.lock.has_home())
        os.mkdir(self.home.path)
        self.assertFalse(self.lock.has_home())
