"""Is the dataset sound? The checks that work on any dataset. `runner.py` runs them."""
