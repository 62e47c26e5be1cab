"""Trainers and their normalisation files: how those are computed, written and compared with the frames.

Each trainer is a registered `Trainer` in its own module or folder. The other modules serve all of them.
"""
