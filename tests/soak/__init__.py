"""A soak test: jobs flow while processes are killed and stopped at random."""
