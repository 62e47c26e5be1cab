"""The version of robolens."""

__version__ = "0.1.0"
