"""Writing datasets out: cleaned, edited, converted, merged or split. The formats write the files."""
