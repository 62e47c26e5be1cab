"""One module for each trainer, which says what its files hold."""
