"""The explorer: a session, and the views of it."""
