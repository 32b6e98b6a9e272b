"""All SQL.

A transition is a function of a transaction (`tx.py`), written once. `sqlite.py` and `postgres.py`
differ only in locking, clock, placeholders and notification. Arguments and results are plain
values, so a thin client can have the supervisor run a transition for it.
"""
