"""`features.json`: the leaves of an episode, and how TensorFlow Datasets stores each in a record."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robolens import limits
from robolens.display import join_names
from robolens.errors import RobolensError
from robolens.files import read_json
from robolens.formats.recordings.episode import require_size
from robolens.video.stills import decode_still

STEPS = "steps/"


@dataclass(frozen=True)
class Leaf:
    """One entry of a record. Those under `steps/` hold the values of all steps, one after another.

    Attributes:
        kind: `numbers`, `image`, `text`, or `other` for what is not read.
        shape: One step's. A size that varies is -1.
        encoding: For numbers, `bytes` or `zlib` if each step's are packed into a string.
    """

    name: str
    kind: str
    dtype: str = ""
    shape: tuple[int, ...] = ()
    encoding: str = "none"

    @property
    def is_packed(self) -> bool:
        """Whether it has one string for each step."""
        return self.kind != "numbers" or self.encoding != "none"

    def stored(self, example: Any) -> Any:
        """Its list of values in a record."""
        if self.name not in example:
            raise RobolensError(f"it has no {self.name}")
        entry = example[self.name]
        return getattr(entry, entry.WhichOneof("kind") or "bytes_list").value

    def steps(self, example: Any) -> int:
        """The number of steps that it has in a record."""
        return len(self.stored(example)) // (1 if self.is_packed else math.prod(self.shape))

    def numbers(self, example: Any) -> np.ndarray:
        """`[steps, *shape]`."""
        stored = self.stored(example)
        require_size(self.name, (self.steps(example), *self.shape))
        values = np.array([self._unpack(each) for each in stored]) if self.is_packed else np.array(stored)
        if values.size % math.prod(self.shape):
            raise RobolensError(f"{self.name} has {values.size:,} values, which are not whole steps")
        return values.astype(self.dtype, copy=False).reshape(-1, *self.shape)

    def picture(self, stored: Any, step: int) -> bytes | np.ndarray:
        """One step's image file or pixels, from its `stored` list."""
        if self.kind == "numbers":
            size = math.prod(self.shape)
            flat = self._unpack(stored[step]) if self.is_packed else stored[step * size : (step + 1) * size]
            return np.asarray(flat, self.dtype).reshape(self.shape)
        if self.dtype == "float32":  # the four bytes of each value are the channels of a PNG
            return decode_still(stored[step], mode="RGBA").view("<f4")
        return (
            decode_still(stored[step])[..., :1]
            if (self.dtype, self.shape[2:]) == ("uint8", (1,))
            else stored[step]
        )

    def texts(self, example: Any, distinct: bool = False) -> list[str]:
        """The text of each step, or the episode's one. With `distinct`, most repeats are left out."""
        stored = self.stored(example)[:]
        if distinct and stored and stored.count(stored[0]) == len(stored):
            stored = stored[:1]
        return [each.decode(errors="replace").strip() for each in stored]

    def _unpack(self, packed: bytes) -> np.ndarray:
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        data = zlib.decompressobj().decompress(packed, size) if self.encoding == "zlib" else packed
        return np.frombuffer(data, self.dtype)


def read_leaves(path: Path) -> dict[str, Leaf]:
    """By name, such as `steps/observation/state`. Raises unless the episodes have steps."""
    content = read_json(path)
    try:
        leaves = {leaf.name: leaf for leaf in _leaves("", content, None)}
    except (AttributeError, TypeError, ValueError) as error:
        raise RobolensError(f"{path} is not as TensorFlow Datasets writes it. Copy it again.") from error
    if not any(name.startswith(STEPS) for name in leaves):
        raise RobolensError(
            f"{path} does not describe RLDS, because its records have no steps. They hold: "
            f"{join_names(list(leaves), 20) if leaves else 'nothing'}."
        )
    if len(leaves) > limits.FEATURES:
        raise RobolensError(f"{path} has more features than the limit of {limits.FEATURES:,}.")
    return leaves


def _leaves(name: str, spec: Mapping[str, Any], lengths: tuple[int, ...] | None) -> Iterator[Leaf]:
    """`lengths` are those of the sequences within a step that it lies in; None outside `steps`."""
    if group := spec.get("featuresDict") or spec.get("content"):  # older releases wrote the second
        for key, each in sorted(group.get("features", {}).items()):
            yield from _leaves(f"{name}/{key}".lstrip("/"), each, lengths)
    elif sequence := spec.get("sequence"):
        inner = (
            ()
            if lengths is None and name == STEPS[:-1]
            else (*(lengths or ()), int(sequence.get("length", -1)))
        )
        yield from _leaves(name, sequence.get("feature", {}), inner)
    elif "text" in spec or spec.get("tensor", {}).get("dtype") == "string":
        yield Leaf(name, "other" if lengths or _shape(spec.get("tensor", {})) else "text")
    elif image := spec.get("image"):
        yield Leaf(name, "other" if lengths else "image", image.get("dtype", "uint8"), _shape(image))
    elif "classLabel" in spec and not lengths:
        yield Leaf(name, "numbers", "int64")
    elif (tensor := spec.get("tensor")) and min(shape := (*(lengths or ()), *_shape(tensor)), default=1) > 0:
        dtype = {"bfloat16": "float32"}.get(tensor.get("dtype"), tensor.get("dtype"))
        yield Leaf(name, "numbers", np.dtype(dtype).name, shape, tensor.get("encoding", "none").lower())
    elif name:
        yield Leaf(name, "other")


def _shape(spec: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(map(int, spec.get("shape", {}).get("dimensions", ())))
