"""Proof that the real `lerobot` package reads our exports. It needs PyTorch, so the suite leaves it out."""
