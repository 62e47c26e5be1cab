"""Tests that run the trainers' own loaders. They need PyTorch, so only `make test-trainers` runs them."""
