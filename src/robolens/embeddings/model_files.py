"""Finds a model's folder: the user's own, or the one in the Hub cache."""

import os
from contextlib import suppress
from pathlib import Path

from robolens.embeddings.encoder import COLOUR, EncoderError
from robolens.errors import RobolensError
from robolens.files import typed_path
from robolens.formats.opening import is_repo_id

# Other formats of weights are pickles, which can run code.
_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]


def find_model(source: str | os.PathLike[str]) -> Path | None:
    """The folder of this model if it is on disk, and None if it would have to be downloaded."""
    from huggingface_hub import try_to_load_from_cache

    if (folder := typed_path(source)).is_dir():
        if not (folder / "config.json").is_file():
            raise RobolensError(f"{folder} has no config.json. Give the folder that a model was saved to.")
        return folder
    if not is_repo_id(name := os.fspath(source).strip()):
        raise RobolensError(
            f"The encoder {name!r} is not a folder. Give one, a model's name as in owner/name, or {COLOUR}."
        )
    with suppress(ValueError):  # a name that the Hub does not allow fails when it is downloaded
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent if any(Path(config).parent.glob("*.safetensors")) else None
    return None


def fetch_model(source: str | os.PathLike[str]) -> Path:
    """The folder of this model. Only one that is not on disk is asked of the Hub."""
    from huggingface_hub import snapshot_download

    if folder := find_model(source):
        return folder
    try:
        return Path(snapshot_download(os.fspath(source).strip(), allow_patterns=_FILES))
    except Exception as error:  # the Hub's client raises the errors of several libraries
        raise EncoderError(f"it could not be downloaded ({first_line(error)})") from error


def first_line(error: BaseException) -> str:
    """The start of another library's message, which may fill a page."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].split(". ")[0][:120].rstrip(".")
