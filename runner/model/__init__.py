"""Plain values, and the checks on them. No I/O."""
