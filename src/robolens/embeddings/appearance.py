"""What needs no encoder: a picture's light, its sharpness, and a tiny copy of it."""

from typing import NamedTuple

import numpy as np

LAYOUT_SIZE = (56, 42)
_PALETTE_SIZE = (8, 6)


class Appearance(NamedTuple):
    """Of each picture. Values go from 0 to 255.

    Attributes:
        colour: `[..., 3]`, the mean of red, green and blue.
        contrast: The std of the grey.
        sharpness: The rms of the finest detail, as a share of the contrast.
        white: The share of the pixels that are white.
        palette: `[..., rows, columns, 3]`, the picture at a few pixels.
        layout: `[..., rows, columns]`, the picture in grey at `LAYOUT_SIZE`.
    """

    colour: np.ndarray
    contrast: np.ndarray
    sharpness: np.ndarray
    white: np.ndarray
    palette: np.ndarray
    layout: np.ndarray

    @classmethod
    def of(cls, pictures: np.ndarray) -> "Appearance":
        """Of uint8 RGB pictures at `PICTURE_SIZE`."""
        from PIL import Image

        images = [Image.fromarray(each) for each in pictures]
        greys = [each.convert("L") for each in images]
        palette = np.array([np.asarray(each.reduce(each.width // _PALETTE_SIZE[0])) for each in images])
        layout = np.array([np.asarray(each.reduce(each.width // LAYOUT_SIZE[0])) for each in greys])
        grey = np.array([np.asarray(each) for each in greys], np.int16)
        around = grey[:, 2:, 1:-1] + grey[:, :-2, 1:-1] + grey[:, 1:-1, 2:] + grey[:, 1:-1, :-2]
        detail = (4 * grey[:, 1:-1, 1:-1] - around).astype(np.float32).reshape(len(grey), -1)
        contrast = layout.std(axis=(1, 2), dtype=np.float32)
        sharpness = np.sqrt(np.einsum("ip,ip->i", detail, detail) / detail.shape[1]) / (contrast + 1)
        white = (layout > 248).mean(axis=(1, 2), dtype=np.float32)
        return cls(palette.mean(axis=(1, 2), dtype=np.float32), contrast, sharpness, white, palette, layout)
