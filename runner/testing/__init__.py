"""Aids for testing your own tasks."""

from runner.testing.clock import ManualClock

__all__ = ["ManualClock"]
