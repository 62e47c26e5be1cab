"""A camera's video files, from one clip for each episode."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np

from robolens.datasets.cameras import camera_info, is_depth
from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.writing.dataset_spec import VIDEO_FILE_MB, Blueprint
from robolens.formats.lerobot.writing.statistics import CameraFigures, sampled_frames, thinned
from robolens.parallel import map_parts
from robolens.video.clips import Change, Excerpt, as_findings, changes_of
from robolens.video.container import open_video
from robolens.video.pictures import VideoWindow
from robolens.video.probe import probe_video
from robolens.video.remux import Clock, Run, is_whole_file, join
from robolens.video.streams import Streams
from robolens.video.video_pictures import VideoPictures

# LeRobot compares times in float32, whose steps pass its tolerance of 0.1 ms at 1,024 seconds.
_LONGEST_FILE_SECONDS = 1000


class Clip(Protocol):
    """One camera's pictures for one episode, wherever they come from."""

    def __call__(self, spare: Path, blueprint: Blueprint) -> Run:
        """The pictures as a run. If they must be encoded first, that goes to the file `spare`."""


@dataclass(frozen=True)
class Footage:
    """A camera as it was written.

    Attributes:
        entry: Its feature in `info.json`.
        places: For each episode, its file's number and its first picture there.
        encoded: The episodes that could not be copied.
        findings: What the files leave behind or change, with the copy's episode ids.
    """

    entry: dict[str, Any]
    places: list[tuple[int, int]]
    figures: CameraFigures
    encoded: list[int]
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class _Piece:
    """An episode's run, and the excerpt that it was made from if it comes from a video file."""

    episode: int
    run: Run
    excerpt: Excerpt | None


def write_footage(folder: Path, blueprint: Blueprint, camera: str, clips: Sequence[Clip]) -> Footage:
    """Write the camera's files under `folder`."""
    entry, rate = blueprint.features[camera], blueprint.rate
    scratch = folder / "scratch"
    scratch.mkdir()

    def prepare(episode: int) -> tuple[Run, list[np.ndarray]]:
        try:
            run = clips[episode](scratch / f"{episode}.mp4", blueprint)
            return run, _samples(run, entry)
        except OSError:
            raise  # FFmpeg's "no space left" is both
        except (MissingPictureError, av.FFmpegError) as error:
            source = getattr(clips[episode], "path", camera)
            raise RobolensError(
                f"{source} cannot be copied: {error} Mark its episodes drop, or give --no-videos."
            ) from error

    pieces, figures = [], CameraFigures(len(clips))
    prepared = map_parts(prepare, range(len(clips)), f"Cutting {camera}", local=True)
    for episode, (clip, (run, samples)) in enumerate(zip(clips, prepared, strict=True)):
        pieces.append(_Piece(episode, run, clip if isinstance(clip, Excerpt) else None))
        figures.add(samples)

    groups = list(_grouped(pieces, rate)) if blueprint.shares_files else [[piece] for piece in pieces]
    paths = [folder / blueprint.video_file(camera, number) for number in range(len(groups))]
    for parent in {path.parent for path in paths}:
        parent.mkdir(parents=True, exist_ok=True)
    clock, files = _clock(pieces, rate), range(len(groups))
    written = map_parts(
        lambda at: _write(groups[at], paths[at], clock), files, f"Writing {camera}", local=True
    )
    findings = as_findings(camera, (change for changes in written for change in changes))
    shutil.rmtree(scratch)
    places = [
        (number, int(start))
        for number, group in enumerate(groups)
        for start in np.cumsum([0, *(len(piece.run.positions) for piece in group[:-1])])
    ]
    converted = any(piece.excerpt and piece.excerpt.new_codec for piece in pieces)
    encoded = [piece.episode for piece in pieces if piece.run.path.parent == scratch and not converted]
    runs = {path: [piece.run for piece in group] for path, group in zip(paths, groups, strict=True)}
    return Footage(camera_entry(blueprint, camera, runs, converted), places, figures, encoded, findings)


def _clock(pieces: Sequence[_Piece], rate: Fraction) -> Clock:
    """The source's time base and delay, so that LeRobot can merge the copy with it, and with itself."""
    sources = [piece.excerpt.streams for piece in pieces if piece.excerpt and piece.excerpt.streams.is_mp4]
    bases = Counter(each.time_base for each in sources if (1 / rate) % each.time_base == 0)
    delay = max(*(piece.run.delay for piece in pieces), *(each.delay for each in sources), 0)
    return Clock(rate, max(bases, key=bases.__getitem__, default=None), delay)


def _grouped(pieces: Sequence[_Piece], rate: Fraction) -> Iterator[list[_Piece]]:
    """The pieces of each shared file. A whole file with further streams stays one, so that it keeps them."""
    most_pictures = _LONGEST_FILE_SECONDS * rate
    group: list[_Piece] = []
    size = pictures = 0
    for _, of_one_file in groupby(pieces, key=lambda piece: piece.run.path):
        together = list(of_one_file)
        source = _whole_source(together, rate)
        if source and (source.sounds or source.others) and together[-1].run.positions.stop <= most_pictures:
            yield from filter(None, [group, together])
            group, size, pictures = [], 0, 0
            continue
        for piece in together:
            run = piece.run
            size, pictures = size + run.size, pictures + len(run.positions)
            if group and (
                size > VIDEO_FILE_MB << 20 or pictures > most_pictures or run.kind != group[0].run.kind
            ):
                yield group
                group, size, pictures = [], run.size, len(run.positions)
            group.append(piece)
    yield from filter(None, [group])


def _whole_source(pieces: Sequence[_Piece], rate: Fraction) -> Streams | None:
    """The streams of the MP4 file that the pieces are all of, if its pictures lie at the copy's times."""
    excerpt, runs = pieces[0].excerpt, [piece.run for piece in pieces]
    if excerpt and excerpt.path == runs[0].path and excerpt.streams.is_mp4 and is_whole_file(runs, rate):
        return excerpt.streams
    return None


def _write(pieces: Sequence[_Piece], path: Path, clock: Clock) -> list[tuple[int, Change]]:
    """Write one file, and return what that changed for each episode."""
    source = _whole_source(pieces, clock.rate)
    copied = source is not None and (
        bool(source.sounds or source.others) or Clock(clock.rate, source.time_base, source.delay) == clock
    )
    if copied:
        shutil.copyfile(pieces[0].run.path, path)
    damaged = [] if copied else join([piece.run for piece in pieces], path, clock)
    return [
        (piece.episode, change)
        for place, piece in enumerate(pieces)
        if piece.excerpt
        for change in changes_of(piece.excerpt, piece.run, file_copied=copied, sound_damaged=place in damaged)
    ]


def _samples(run: Run, entry: Mapping[str, Any]) -> list[np.ndarray]:
    probe = probe_video(run.path)
    with VideoPictures(VideoWindow(run.path), probe.times, probe.fps or 1) as pictures:
        frames = sampled_frames(len(run.positions))
        return [thinned(pictures.picture(run.positions[frame]), entry) for frame in frames]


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
