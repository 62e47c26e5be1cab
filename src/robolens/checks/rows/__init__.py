"""The bookkeeping columns: timestamps, frame numbers, indices and tasks."""
