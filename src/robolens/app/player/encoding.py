"""Pictures as every browser can show them."""

import io
from functools import cache

import numpy as np

_QUALITY = 80
_FULL_QUALITY = 92


def jpeg(picture: np.ndarray, full: bool) -> bytes:
    """uint8 RGB `[height, width, 3]` as JPEG, finer where it is to be looked at in `full`."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=_FULL_QUALITY if full else _QUALITY)
    return file.getvalue()


def depth_range(depth: np.ndarray) -> tuple[float, float] | None:
    """The near and far depths that the colour map spans, or None where nothing was measured."""
    measured = depth[_measured(depth)]
    if not measured.size:
        return None
    near, far = np.quantile(measured.astype(np.float64), [0.01, 0.99]).tolist()
    return near, far if far > near else near + abs(near)


def coloured(depth: np.ndarray, span: tuple[float, float] | None) -> np.ndarray:
    """Depth `[height, width]` as RGB, from blue (near) to red (far). Where there is none it is black."""
    near, far = span or (0, 1)
    measured = _measured(depth)
    share = (np.where(measured, depth, near).astype(np.float32) - near) / (far - near or 1)
    return _colours()[np.clip(share * 255, 0, 255).astype(np.uint8)] * measured[..., None]


def _measured(depth: np.ndarray) -> np.ndarray:
    return np.isfinite(depth) & (depth != 0)


@cache
def _colours() -> np.ndarray:
    from bokeh.palettes import Turbo256

    turbo = np.array([list(bytes.fromhex(colour[1:])) for colour in Turbo256], np.uint8)
    return turbo[np.linspace(16, 245, 256).astype(int)]  # its ends are too close to black
