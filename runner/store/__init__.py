"""All SQL.

A transition or a query is a function of a transaction (`tx.py`), written once. The adapters differ
only in locking, clock, placeholders and notification.
"""
