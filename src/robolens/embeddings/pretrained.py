"""A pretrained vision model as an encoder, through transformers."""

import inspect
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from robolens.datasets.fingerprint import Fingerprint
from robolens.embeddings import COLUMNS, PATCHES, ROWS
from robolens.embeddings.encoder import Encoder, EncoderError, Threshold
from robolens.embeddings.model_files import first_line
from robolens.files import read_json

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


class PretrainedEncoder(Encoder):
    """A vision transformer's patch tokens, or a convolutional network's last map.

    The model loads on first use. The vectors have a length of 1, and distances are cosine distances.
    """

    features = 128  # a random projection to this many keeps the distances, and makes comparing them cheap
    in_place, anywhere = Threshold(0.35, 2.5, 5), Threshold(0.4, 2.5, 7)

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self._folder = name, folder
        self.key = Fingerprint.take(folder, ["."]).digest

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        try:
            return self._encode(pictures)
        except Exception as error:  # any model may be named, and a GPU that is full raises its own error
            is_memory = isinstance(error, MemoryError) or "memory" in str(error)
            cause = "there was too little memory" if is_memory else f"it did not run ({first_line(error)})"
            raise EncoderError(cause) from error

    def distances(self, squares: np.ndarray) -> np.ndarray:
        return squares.clip(0) / 2

    def _encode(self, pictures: np.ndarray) -> np.ndarray:
        import torch
        from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize

        model = self._model
        patch = getattr(model.config, "patch_size", None)
        takes = inspect.signature(model.forward).parameters
        options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
        with torch.inference_mode():
            mean, std = (torch.tensor(each, device=model.device).reshape(-1, 1, 1) for each in self._scaling)
            values = (torch.from_numpy(pictures).to(model.device).permute(0, 3, 1, 2) / 255 - mean) / std
            # A network with no patches of its own halves a picture five times.
            size = (ROWS * (patch or 32), COLUMNS * (patch or 32))
            values = values if values.shape[2:] == size else interpolate(values, size, mode="bilinear")
            tokens = model(pixel_values=values, **options).last_hidden_state
            if tokens.ndim == 4:
                tokens = adaptive_avg_pool2d(tokens, (ROWS, COLUMNS)).flatten(2).transpose(1, 2)
            if not PATCHES <= tokens.shape[1] < PATCHES + COLUMNS:
                raise ValueError("it gives no token for each patch")
            tokens = tokens[:, -PATCHES:]  # the class token and any registers come first
            mix = torch.tensor(_projection(tokens.shape[2]), dtype=tokens.dtype, device=model.device)
            return normalize(tokens @ mix, dim=2).cpu().numpy()

    @cached_property
    def _scaling(self) -> list[Any]:
        path = self._folder / "preprocessor_config.json"
        stated = _IMAGENET | (read_json(path) if path.is_file() else {})
        return [stated[name] for name in _IMAGENET]

    @cached_property
    def _model(self) -> Any:
        import torch
        from transformers import AutoModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()  # it would list the weights of a classifier's head, which is not used
        model = AutoModel.from_pretrained(
            self._folder,
            dtype=torch.float32,
            local_files_only=True,
            use_safetensors=True,
            trust_remote_code=False,
        )
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return getattr(model, "vision_model", model).eval().to(device)


@cache
def _projection(width: int) -> np.ndarray:
    """`[width, features]`, the same in every run."""
    features = PretrainedEncoder.features
    return np.linalg.qr(np.random.default_rng(0).normal(size=(max(width, features), features)))[0][:width]
