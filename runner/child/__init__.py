"""runner's side of a pool's processes."""
