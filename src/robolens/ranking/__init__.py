"""Which episodes are bad, why, and where."""
