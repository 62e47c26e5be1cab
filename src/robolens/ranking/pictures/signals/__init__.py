"""One module for each kind of fault in the pictures."""
