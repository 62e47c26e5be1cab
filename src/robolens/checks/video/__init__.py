"""Cameras against rows, without decoding."""
