"""Benchmarks, and the soak test. `python -m bench --help` lists them."""
