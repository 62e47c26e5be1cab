"""Is the dataset sound? The checks that work on any dataset. `check.py` runs them."""
