"""`Encoder`, the one that needs no model, and the choice of one by its name."""

import importlib.util
import os
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from robolens.embeddings import COLUMNS, PATCHES, ROWS
from robolens.errors import RobolensError

COLOUR = "colour"
ENCODER_SETTING = "ROBOLENS_ENCODER"
DEFAULT_MODEL = "facebook/dinov2-small"
DEFAULT_MODEL_SIZE = "88 MB"
INSTALL_VISION = 'In the robolens folder, run: pip install ".[vision]"'

EncoderSource = str | os.PathLike[str] | None


class EncoderError(RobolensError):
    """A model could not be downloaded, loaded or run."""


class Threshold(NamedTuple):
    """A distance is unusual past all three: `least`, `times` the usual one, and `stds` above that."""

    least: float
    times: float
    stds: float


class Encoder(ABC):
    """Gives the patches' vectors.

    Attributes:
        name: `colour`, or a model's name or folder.
        key: It differs between two encoders whose vectors do.
        features: The length of a vector.
        in_place: For the distance of a patch from those at the same place in other episodes.
        anywhere: For its distance from all patches of other episodes.
    """

    name: str
    key: str
    features: int
    in_place: Threshold
    anywhere: Threshold

    @abstractmethod
    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """float32 `[pictures, patches, features]`, from uint8 RGB pictures of `PICTURE_SIZE`."""

    def distances(self, squares: np.ndarray) -> np.ndarray:
        """What the thresholds apply to, from squared distances between vectors."""
        return np.sqrt(squares.clip(0))


class ColourEncoder(Encoder):
    """Each patch's mean colour. It cannot tell variety from a fault, so its thresholds are high."""

    name = key = COLOUR
    features = 3
    in_place, anywhere = Threshold(0.3, 3.3, 6.5), Threshold(0.35, 5, 8)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        from PIL import Image

        cells = [np.asarray(Image.fromarray(each).reduce(each.shape[0] // ROWS)) for each in pictures]
        colours = np.array(cells, np.float32).reshape(-1, ROWS * COLUMNS, 3) / 255
        # The picture's own median takes out the exposure. Shadows change the grey, so that counts less.
        colours -= np.sort(colours, axis=1)[:, PATCHES // 2, None]
        grey = colours.mean(axis=2, keepdims=True)
        return 2 * (colours - grey) + 0.6 * grey


def has_vision() -> bool:
    """Whether the extra `vision` is installed. This does not import it."""
    return all(importlib.util.find_spec(name) for name in ("torch", "transformers"))


def default_encoder() -> str:
    """The one that the environment names; else the default model with the extra `vision`; else `colour`."""
    return os.environ.get(ENCODER_SETTING, "").strip() or (DEFAULT_MODEL if has_vision() else COLOUR)


def is_colour(source: EncoderSource) -> bool:
    """Whether `source` names the colour cells, in either spelling."""
    return isinstance(source, str) and source.strip().lower() in (COLOUR, "color")


def load_encoder(source: "EncoderSource | Encoder" = None) -> Encoder:
    """The encoder of this name or folder, or the default one. A model is downloaded if necessary.

    It raises `EncoderError` where the model is at fault, and `RobolensError` where `source` is.
    """
    if isinstance(source, Encoder):
        return source
    if is_colour(source := default_encoder() if source is None else source):
        return ColourEncoder()
    if not has_vision():
        raise RobolensError(f"The encoder {source} needs PyTorch and transformers. {INSTALL_VISION}")
    from robolens.embeddings.model_files import fetch_model
    from robolens.embeddings.pretrained import PretrainedEncoder

    return PretrainedEncoder(os.fspath(source).strip(), fetch_model(source))
