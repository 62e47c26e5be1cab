"""Plots that stand alone: what a result's `plot()` returns, and what the views show."""
