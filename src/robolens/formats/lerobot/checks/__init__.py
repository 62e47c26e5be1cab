"""What the metadata declares, against what is there."""
