"""Is the data sound? One check a file; `check.py` runs them."""
