"""Arrays in, plots out. Nothing here knows a result's type or the app."""
