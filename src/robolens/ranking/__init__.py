"""Ranking episodes: which are suspicious, why, and where.

Terms used throughout this package:

- A *curve* is one dimension of the state or the action over time.
- A *pair* is the state curve and the action curve of one joint. In a *rate pair* the action is a
  velocity or a delta, and otherwise a target position.
- Curves are *scaled*: `(value - centre) / range`. So a size of 0.1 is a tenth of the curve's usual range.
- The *move time* is the number of frames in which a fast joint crosses half its range.
- A *window* is a quarter of the move time.
- An episode's *peers* are the episodes that it is compared with.
- A *ratio* is a measured size divided by its threshold. An episode is flagged from a ratio of 1.
"""
