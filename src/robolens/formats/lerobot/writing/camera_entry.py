"""A video camera's entry in `info.json`, true of the files that were written."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import av

from robolens.datasets.cameras import camera_info, is_depth
from robolens.formats.lerobot.writing.dataset_spec import Blueprint
from robolens.video.container import open_video
from robolens.video.probe import probe_video
from robolens.video.remux import Run

_CHANNEL_NAMES = ("channel", "channels")
_ENCODER_SETTINGS = {f"video.{name}" for name in ("g", "crf", "preset", "fast_decode", "extra_options")}


def camera_entry(
    blueprint: Blueprint, camera: str, files: Mapping[Path, Sequence[Run]], converted: bool
) -> dict[str, Any]:
    """The source's entry, corrected by the codec and size that most pictures of `files` have.

    LeRobot merges only datasets whose entries are equal. So a v3.0 entry that describes its video gains
    no field, and keeps each value that is still true. `converted` is whether the codec has changed.
    """
    entry = blueprint.features[camera]
    counts: Counter[object] = Counter()
    for runs in files.values():
        counts[runs[0].codec, runs[0].picture] += sum(len(run.positions) for run in runs)
    probe = probe_video(max(files, key=lambda path: counts[files[path][0].codec, files[path][0].picture]))
    declared, (width, height) = camera_info(entry), probe.shown_size
    channels = 1 if probe.is_depth else 3
    true_channels = (channels, len(av.VideoFormat(probe.pixel_format).components))
    marker = "is_depth_map" if "is_depth_map" in declared else "video.is_depth_map"
    # LeRobot gives the size before rotation here.
    as_stored = (declared.get("video.width"), declared.get("video.height")) == (probe.width, probe.height)
    said_channels = declared.get("video.channels")
    facts = {
        "video.height": probe.height if as_stored else height,
        "video.width": probe.width if as_stored else width,
        "video.channels": said_channels if said_channels in true_channels else channels,
        "video.codec": probe.codec,
        "video.pix_fmt": probe.pixel_format,
        "video.fps": blueprint.fps,
        marker: probe.is_depth or is_depth(entry),
        **_sound_facts(next((path for path, runs in files.items() if runs[0].sound), None)),
    }
    unchanged = blueprint.shares_files and bool(entry.get("info")) and "video_info" not in entry
    if unchanged:
        facts = {name: value for name, value in facts.items() if name in declared or value is True}
    own = {
        name: value
        for name, value in declared.items()
        if not (name.startswith("audio.") or (converted and name in _ENCODER_SETTINGS))
    }
    kept = {name: value for name, value in entry.items() if name != "video_info"}
    if not (unchanged and any(has_shape(entry, height, width, each) for each in true_channels)):
        kept |= {"shape": [height, width, channels], "names": ["height", "width", "channels"]}
    return kept | {"info": own | facts}


def has_shape(entry: Mapping[str, Any], height: int, width: int, channels: int) -> bool:
    """Whether the entry has this shape, with names from which LeRobot takes the right axis as channels."""
    names = entry.get("names")
    if not isinstance(names, list) or len(names) != 3:
        return False
    shape = [height, width, channels] if names[2] in _CHANNEL_NAMES else [channels, height, width]
    return entry.get("shape") == shape


def _sound_facts(path: Path | None) -> dict[str, Any]:
    """The fields that LeRobot writes of a file's first audio stream."""
    if path is None:
        return {"has_audio": False}
    container, _ = open_video(path)
    with container:
        context = next(each.codec_context for each in container.streams.audio if each.codec_context)
        return {
            "has_audio": True,
            "audio.channels": context.channels,
            "audio.codec": context.codec.canonical_name,
            "audio.bit_rate": context.bit_rate,
            "audio.sample_rate": context.sample_rate,
            "audio.bit_depth": context.format.bits,
            "audio.channel_layout": context.layout.name,
        }
