"""Writes a camera's video files from one clip for each episode, and describes them for `info.json`."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from robolens.datasets.batching import by_jobs
from robolens.datasets.cameras import camera_info, is_depth
from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.writing.dataset_spec import FILE_MB, DatasetSpec
from robolens.formats.lerobot.writing.statistics import CameraStatistics, sampled_frames
from robolens.parallel import map_parts
from robolens.video.clips import CameraClip, VideoChange, VideoExcerpt
from robolens.video.container import open_video
from robolens.video.pictures import VideoWindow
from robolens.video.probe import probe_video
from robolens.video.remux import PacketRun, StreamTiming, is_whole_file, join_runs
from robolens.video.streams import FileStreams
from robolens.video.video_pictures import VideoPictures

# LeRobot compares times in float32, whose steps exceed its tolerance of 0.1 ms at 1,024 seconds.
_LONGEST_FILE_SECONDS = 1000
_SAMPLED_TOGETHER = 8
_CHANNEL_NAMES = ("channel", "channels")
_ENCODER_SETTINGS = {f"video.{name}" for name in ("g", "crf", "preset", "fast_decode", "extra_options")}
_DAMAGED_SOUND = VideoChange(
    "sound_damaged",
    "warning",
    "has sound that cannot be decoded in places, and the copy is silent there",
    "Copy or download the source's video again.",
)


class _EpisodeVideo(NamedTuple):
    """An episode's id in the source, its clip, and the packets that were found or encoded for the clip."""

    source_id: int
    clip: CameraClip
    run: PacketRun


_FileContent = list[_EpisodeVideo]


class VideoWriter:
    """Writes one camera from a clip for each episode, and adds its pictures to `statistics`.

    Attributes:
        positions: For each episode, the number of its file and the position of its first picture there.
        findings: What the files leave behind or change.
    """

    def __init__(
        self, spec: DatasetSpec, camera: str, clips: Sequence[CameraClip], statistics: CameraStatistics
    ) -> None:
        self._spec, self._camera, self._clips, self._statistics = spec, camera, clips, statistics
        self._scratch = spec.folder / "scratch"
        self.positions: list[tuple[int, int]] = []
        self.findings: list[Finding] = []

    def write(self) -> dict[str, Any]:
        """Write the files, and return the camera's entry of `info.json`."""
        spec, camera, files = self._spec, self._camera, {}
        self._scratch.mkdir()
        videos = list(map_parts(self._cut, range(len(self._clips)), f"Cutting {camera}", local=True))
        batches = by_jobs(videos, len(videos) // _SAMPLED_TOGETHER)
        samples = chain.from_iterable(map_parts(self._sample, batches, f"Sampling {camera}", local=True))
        for video, pixels in zip(videos, samples, strict=True):
            self._statistics.add(pixels, len(video.run.positions))
        groups = _group_by_file(videos, spec.rate) if spec.shares_files else ([each] for each in videos)
        for number, group in enumerate(groups):
            files[spec.new_file(number, camera)] = group
            starts = accumulate((len(each.run.positions) for each in group[:-1]), initial=0)
            self.positions += [(number, start) for start in starts]

        write = partial(_write_file, _common_timing(videos, spec.rate))
        changed: dict[VideoChange, list[int]] = {}
        for changes in map_parts(write, files.items(), f"Writing {camera}", local=True):
            for id, change in changes:
                changed.setdefault(change, []).append(id)
        self.findings = [change.finding(camera, tuple(ids)) for change, ids in changed.items()]
        shutil.rmtree(self._scratch)
        return _camera_entry(spec, camera, files)

    def _cut(self, episode: int) -> _EpisodeVideo:
        spec, clip = self._spec, self._clips[episode]
        with _naming_damage(clip):
            run = clip.packet_run(self._scratch / f"{episode}.mp4", spec.rate, spec.shares_files)
        return _EpisodeVideo(spec.source_ids[episode], clip, run)

    def _sample(self, videos: Sequence[_EpisodeVideo]) -> list[list[np.ndarray]]:
        """A sample of each episode's pixels. Those in one file share a decoder."""
        samples = []
        for path, of_one_file in groupby(videos, key=lambda each: each.run.path):
            probe = probe_video(path)
            with VideoPictures(VideoWindow(path), probe.times, probe.fps or 1) as pictures:
                for _, clip, run in of_one_file:
                    positions = (run.positions[frame] for frame in sampled_frames(len(run.positions)))
                    with _naming_damage(clip):
                        samples.append(self._statistics.sample(map(pictures.picture, positions)))
        return samples


@contextmanager
def _naming_damage(clip: CameraClip) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise  # FFmpeg's "no space left" is an FFmpegError too
    except (MissingPictureError, av.FFmpegError) as error:
        raise RobolensError(
            f"{clip.name} cannot be copied: {error} Drop or trim the episode, or give --no-videos."
        ) from error


def shape_fields(height: int, width: int, channels: int) -> dict[str, Any]:
    """The fields of a camera's entry that declare this shape."""
    return {"shape": [height, width, channels], "names": ["height", "width", "channels"]}


def declares_shape(entry: Mapping[str, Any], height: int, width: int, channels: int) -> bool:
    """Whether a camera's entry has this shape, with names from which LeRobot finds the channel axis."""
    names = entry.get("names")
    if not isinstance(names, list) or len(names) != 3:
        return False
    shape = [height, width, channels] if names[2] in _CHANNEL_NAMES else [channels, height, width]
    return entry.get("shape") == shape


def _common_timing(videos: Sequence[_EpisodeVideo], rate: Fraction) -> StreamTiming:
    """The source's time base and delay, so that LeRobot can merge the copy with it, and with itself."""
    excerpts = (each.clip for each in videos if isinstance(each.clip, VideoExcerpt))
    sources = [each.streams for each in excerpts if each.streams.is_mp4]
    bases = Counter(each.time_base for each in sources if (1 / rate) % each.time_base == 0)
    delay = max(*(each.run.delay for each in videos), *(each.delay for each in sources), 0)
    return StreamTiming(rate, max(bases, key=bases.__getitem__, default=None), delay)


def _group_by_file(videos: Sequence[_EpisodeVideo], rate: Fraction) -> Iterator[_FileContent]:
    """The episodes of each shared file. A whole source file with further streams stays a file of its own."""
    most_pictures = _LONGEST_FILE_SECONDS * rate
    group: _FileContent = []
    size = pictures = 0
    for _, of_one_file in groupby(videos, key=lambda each: each.run.path):
        together = list(of_one_file)
        source = _whole_source_file(together, rate)
        if source and (source.sounds or source.others) and together[-1].run.positions.stop <= most_pictures:
            yield from filter(None, [group, together])
            group, size, pictures = [], 0, 0
            continue
        for video in together:
            run = video.run
            size, pictures = size + run.size, pictures + len(run.positions)
            is_full = size > FILE_MB["video"] << 20 or pictures > most_pictures
            if group and (is_full or run.stream_format != group[0].run.stream_format):
                yield group
                group, size, pictures = [], run.size, len(run.positions)
            group.append(video)
    yield from filter(None, [group])


def _whole_source_file(videos: Sequence[_EpisodeVideo], rate: Fraction) -> FileStreams | None:
    """The streams of the MP4 file that `videos` cover exactly, if its pictures lie at the copy's times."""
    clip, runs = videos[0].clip, [each.run for each in videos]
    if isinstance(clip, VideoExcerpt) and clip.path == runs[0].path and clip.streams.is_mp4:
        return clip.streams if is_whole_file(runs, rate) else None
    return None


def _write_file(timing: StreamTiming, file: tuple[Path, _FileContent]) -> list[tuple[int, VideoChange]]:
    """Write one file's episodes, and return what that changed, with their ids in the source."""
    path, videos = file
    source = _whole_source_file(videos, timing.rate)
    copied = source is not None and (
        bool(source.sounds or source.others)
        or StreamTiming(timing.rate, source.time_base, source.delay) == timing
    )
    if copied:
        shutil.copyfile(videos[0].run.path, path)
    damaged = [] if copied else join_runs([each.run for each in videos], path, timing)
    changes = [(each.source_id, change) for each in videos for change in each.clip.changes(each.run, copied)]
    return changes + [(videos[at].source_id, _DAMAGED_SOUND) for at in damaged]


def _camera_entry(spec: DatasetSpec, camera: str, files: Mapping[Path, _FileContent]) -> dict[str, Any]:
    """The source's entry in `info.json`, corrected by the codec and size that most written pictures have.

    LeRobot merges only datasets whose entries are equal. So a v3.0 entry that describes its video gains
    no field, and keeps each value that is still true.
    """
    entry = spec.features[camera]
    formats = {path: (videos[0].run.codec, videos[0].run.picture) for path, videos in files.items()}
    counts: Counter[object] = Counter()
    for path, videos in files.items():
        counts[formats[path]] += sum(len(each.run.positions) for each in videos)
    probe = probe_video(max(files, key=lambda path: counts[formats[path]]))
    declared, (width, height) = camera_info(entry), probe.shown_size
    channels = 1 if probe.is_depth else 3
    valid_channels = (channels, len(av.VideoFormat(probe.pixel_format).components))
    depth_field = "is_depth_map" if "is_depth_map" in declared else "video.is_depth_map"
    # LeRobot declares the size before rotation here.
    as_stored = (declared.get("video.width"), declared.get("video.height")) == (probe.width, probe.height)
    declared_channels = declared.get("video.channels")
    measured = {
        "video.height": probe.height if as_stored else height,
        "video.width": probe.width if as_stored else width,
        "video.channels": declared_channels if declared_channels in valid_channels else channels,
        "video.codec": probe.codec,
        "video.pix_fmt": probe.pixel_format,
        "video.fps": spec.fps,
        depth_field: probe.is_depth or is_depth(entry),
        **_audio_fields(next((path for path, videos in files.items() if videos[0].run.sound), None)),
    }
    keeps_fields = spec.shares_files and bool(entry.get("info")) and "video_info" not in entry
    if keeps_fields:
        measured = {name: value for name, value in measured.items() if name in declared or value is True}
    clips = (each.clip for videos in files.values() for each in videos)
    has_new_codec = any(isinstance(clip, VideoExcerpt) and clip.new_codec for clip in clips)
    still_true = {
        name: value
        for name, value in declared.items()
        if not (name.startswith("audio.") or (has_new_codec and name in _ENCODER_SETTINGS))
    }
    result = {name: value for name, value in entry.items() if name != "video_info"}
    if not (keeps_fields and any(declares_shape(entry, height, width, each) for each in valid_channels)):
        result |= shape_fields(height, width, channels)
    return result | {"info": still_true | measured}


def _audio_fields(path: Path | None) -> dict[str, Any]:
    """The fields in which LeRobot describes a file's first audio stream."""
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
