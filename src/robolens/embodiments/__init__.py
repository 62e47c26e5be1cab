"""Which columns mean what."""
