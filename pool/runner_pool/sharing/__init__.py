"""What forks may share of an import, so that each behaves as if it had made the import itself.

`survey.py` watches an import, and asks the other modules what it left. Each answers with repairs,
which a fork applies to itself, or with hazards, which nothing can repair.
"""
