"""What every dataset offers, whatever its format, and datasets that are derived from others."""
