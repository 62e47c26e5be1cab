"""Whole LeRobot datasets written out: cleaned, converted, or made from nothing."""
