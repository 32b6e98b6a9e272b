"""Calls from a supervisor's processes to the supervisor."""
