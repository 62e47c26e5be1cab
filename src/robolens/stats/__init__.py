"""Exact statistics of a dataset's features, or of any transform of them."""
