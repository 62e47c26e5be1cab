"""Exact summaries of any view of a dataset."""
