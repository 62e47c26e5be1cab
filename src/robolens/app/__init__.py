"""The explorer: a `Session` holds one visitor's state, and each page is a `View` of it."""
