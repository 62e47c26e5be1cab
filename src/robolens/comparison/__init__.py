"""Two datasets, tasks or sessions side by side: whether they can be mixed, and how they differ."""
