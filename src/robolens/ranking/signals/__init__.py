"""The built-in signals. Each module registers its own, so adding a signal is adding a file."""
