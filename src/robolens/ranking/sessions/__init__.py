"""Changes between recording sessions.

A signal compares an episode with the others, so it takes what many of them share for normal. These modules
look for groups and change points instead. `splitting.py` finds them in a series of numbers, and `joints.py`
and `cameras.py` say what changed.
"""
