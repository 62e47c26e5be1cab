"""Features of pictures, and how far they are from those of other episodes.

- A *patch* is one cell of a grid of `ROWS` by `COLUMNS` over a picture.
- An *encoder* gives each patch a vector. The vectors of patches that look alike lie close together.
"""

ROWS, COLUMNS = 12, 16
PATCHES = ROWS * COLUMNS
PICTURE_SIZE = (224, 168)
"""The width and height at which encoders get every picture, whatever its own shape."""
