"""GR00T's tags and config files, read and written without GR00T."""
