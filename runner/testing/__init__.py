"""Aids for testing your own tasks."""

from runner.testing.clock import ManualClock
from runner.testing.crashes import crash_test
from runner.testing.files import read_files
from runner.testing.redirect import default_store
from runner.testing.report import CrashReport, CrashTestFailed

__all__ = ["CrashReport", "CrashTestFailed", "ManualClock", "crash_test", "default_store", "read_files"]
