"""WebDataset training packs: tar shards of samples, read in place and never extracted."""
