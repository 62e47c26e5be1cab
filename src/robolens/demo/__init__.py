"""The synthetic demo."""
