"""The Overview: what this dataset is, and what is wrong with it."""

from robolens.app.overview.view import OverviewView

__all__ = ["OverviewView"]
