"""Where a handle's work is done."""
