"""Ranking by the pictures.

`looking.py` makes a `PictureSurvey` in one pass over a few *moments* of each episode. `scoring.py` runs the
signals on it, and adds their reasons to a ranking. A *scene* is one camera's part of the survey, with its
sessions and each episode's peers.
"""
