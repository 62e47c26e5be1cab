"""What each trainer refuses or misreads in a dataset that robolens can read: a `LoaderCheck` for each."""
