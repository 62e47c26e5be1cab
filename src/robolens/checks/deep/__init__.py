"""The analysis of decoded pictures, for `checks/pictures.py`."""
