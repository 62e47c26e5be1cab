"""Writing a dataset out: cleaned, converted, or joined with others. The formats write the files."""
