"""Files in, arrays and pictures out. Nothing above this layer knows a file layout."""
