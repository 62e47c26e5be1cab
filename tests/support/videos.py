"""Video files of every kind, with sound and rotation, written and read without robolens."""

import itertools
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np

from tests.support.datasets import CAMERA, SIZE, arm_episodes, edit_json, paint, stamp, write_dataset
from tests.support.priority import give_up_real_time

SAMPLE_RATE = 48_000


@dataclass(frozen=True)
class Film:
    """How to write a file. `start` is the first picture's time in frames, and `sound` an audio encoder."""

    codec: str = "libx264"
    pixels: str = "yuv420p"
    options: dict = field(default_factory=dict)
    container: str = "mp4"
    muxing: dict = field(default_factory=dict)
    context: dict = field(default_factory=dict)
    keyframes: int = 6
    rotation: int = 0
    start: int = 0
    fps: int = 30
    sound: str | None = None
    second_video: bool = False
    tags: dict = field(default_factory=dict)

    def write(self, path, numbers, times=None):
        """Picture n shows `numbers[n]` with grain, and sounds its `pitch`. `times` are in frames."""
        with av.open(str(path), "w", format=self.container, container_options=dict(self.muxing)) as file:
            file.metadata.update(self.tags)
            videos = [self._video(file) for _ in range(1 + self.second_video)]
            audio = file.add_stream(self.sound, SAMPLE_RATE, layout="mono") if self.sound else None
            for position, number in zip(
                itertools.count(self.start) if times is None else map(int, times), numbers, strict=False
            ):
                for video in videos:
                    frame = av.VideoFrame.from_ndarray(grainy(number)).reformat(format=self.pixels)
                    frame.pts, frame.time_base = position, Fraction(1, self.fps)
                    file.mux(video.encode(frame))
                if audio:
                    count = SAMPLE_RATE // self.fps
                    tone = 9000 * np.sin(2 * np.pi * pitch(number) * np.arange(count) / SAMPLE_RATE)
                    frame = av.AudioFrame.from_ndarray(tone.astype("i2")[None], "s16", "mono")
                    frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
                    frame.pts = position * count
                    file.mux(audio.encode(frame))
            for stream in [*videos, *filter(None, [audio])]:
                file.mux(stream.encode())
        give_up_real_time()

    def dataset(self, root, lengths, version="v2.1", **info):
        """A dataset with one camera of such files. `info` is the camera's description."""
        write_dataset(root, arm_episodes(lengths), version=version, cameras=[CAMERA], per_file=len(lengths))
        numbers = [[stamp(id, frame) for frame in range(length)] for id, length in enumerate(lengths)]
        files = [np.concatenate(numbers)] if version == "v3.0" else numbers
        for path, its_numbers in zip(videos_in(root), files, strict=True):
            self.write(path, its_numbers)
        if info:
            edit_json(root / "meta/info.json", lambda each: each["features"][CAMERA].update(info=info))
        return root

    def _video(self, file):
        stream = file.add_stream(self.codec, self.fps, dict(self.options))
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt, encoder.gop_size = *SIZE, self.pixels, self.keyframes
        for name, value in self.context.items():
            setattr(encoder, name, value)
        if self.rotation:
            stream.set_display_rotation(self.rotation)
        return stream


def grainy(number):
    """`paint(number)` with noise that lossy coding would not keep."""
    grain = np.random.default_rng(number).integers(0, 12, (*SIZE, 3), np.uint8)
    return paint(number) // 255 * 200 + 20 + grain


def pitch(number):
    """Hz: a tone for each of the first 20 frames of the first 4 episodes."""
    return 600 + 120 * (number // 1024 * 20 + number % 1024)


def heard(path, start, count, fps=30):
    """The loudest pitch during each of `count` frames from `start` seconds, to the nearest 120 Hz."""
    with av.open(str(path)) as file:
        frames = list(file.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames]).astype(float)
    first, length = round((start - frames[0].time) * SAMPLE_RATE), SAMPLE_RATE // fps
    spectra = np.abs(np.fft.rfft(samples[first:][: count * length].reshape(count, length)))
    return (np.round(spectra.argmax(axis=1) * fps / 120) * 120).astype(int).tolist()


def videos_in(root):
    return sorted(root.rglob("*.mp4"))


def concatenate(paths, out):
    """Join files packet by packet with FFmpeg's concat demuxer, which is how LeRobot merges datasets."""
    (listing := out.with_suffix(".txt")).write_text("".join(f"file '{path}'\n" for path in paths))
    with (
        av.open(str(listing), format="concat", options={"safe": "0"}) as joined,
        av.open(str(out), "w") as file,
    ):
        copies = [file.add_stream_from_template(stream, opaque=True) for stream in joined.streams]
        for packet in joined.demux():
            if packet.dts is not None:
                packet.stream = copies[packet.stream.index]
                file.mux(packet)
    return out
