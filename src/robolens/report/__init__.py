"""The report that `check --html` writes: one page that needs nothing else."""
