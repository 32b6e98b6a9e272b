"""One attempt at a job: the same code inline and in a pool."""
