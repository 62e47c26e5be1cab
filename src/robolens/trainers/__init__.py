"""Trainers' normalisation files: written, compared with the frames, and seen as the network sees them."""
