"""What each trainer refuses or misreads in a dataset that robolens can read. One module for each trainer."""
