"""Synthetic datasets with video for the benchmarks: 640x480 cameras and 14 joints."""

import json
import os
import shutil
from pathlib import Path

import av
import numpy as np

from benchmarks.harness import scratch
from tests.support.datasets import arm_episodes, edit_json, write_dataset

EPISODES, FRAMES, FPS = 101, 750, 30
SMALL_FRAMES = 20
WIDTH, HEIGHT = 640, 480
CAMERAS = [f"observation.images.{name}" for name in ("head", "left_wrist", "right_wrist")]
CODECS = {
    "AV1": ("libsvtav1", {"g": "2", "crf": "30", "preset": "12"}),  # as LeRobot writes it
    "H.264": ("libx264", {"g": "250", "crf": "23", "preset": "veryfast", "sc_threshold": "0"}),
}


def dataset(codec: str) -> Path:
    """The dataset in that codec, made on first use. Its episodes' videos are links to one file."""
    return _once(f"player-{CODECS[codec][0]}", codec, EPISODES, FRAMES, CAMERAS)


def small_dataset(episodes: int) -> Path:
    """As `dataset`, with any number of very short episodes and one camera."""
    return _once(f"short-{episodes}", "AV1", episodes, SMALL_FRAMES, CAMERAS[:1])


def _once(name: str, codec: str, episodes: int, frames: int, cameras: list[str]) -> Path:
    root = scratch() / name
    if not root.exists():
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        _write(partial, codec, episodes, frames, cameras)
        partial.rename(root)
    return root


def _write(root: Path, codec: str, episodes: int, frames: int, cameras: list[str]) -> None:
    joints = [f"{side}_joint_{number}" for side in ("left", "right") for number in range(7)]
    names = {"observation.state": joints, "action": joints}
    write_dataset(root, arm_episodes([frames] * episodes, len(joints)), fps=FPS, names=names)
    camera = {"dtype": "video", "shape": [HEIGHT, WIDTH, 3], "names": ["height", "width", "channels"]}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(dict.fromkeys(cameras, camera)))
    template = json.loads((root / "meta/info.json").read_text())["video_path"]
    _film(film := root / "film.mp4", codec, frames)
    for key in cameras:
        for episode in range(episodes):
            path = root / template.format(episode_chunk=episode // 1000, video_key=key, episode_index=episode)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(film, path)
    film.unlink()


def _film(path: Path, codec: str, frames: int) -> None:
    """A camera that sways over a textured scene, with sensor noise: flat pictures would decode too fast."""
    random = np.random.default_rng(0)
    scene = np.zeros((1024, 1024, 3))
    for size, strength in [(128, 130), (32, 60), (8, 30), (2, 14)]:
        scene += np.kron(random.random((1024 // size, 1024 // size, 3)), np.ones((size, size, 1))) * strength
    pixels, noise = scene.astype(np.uint8), random.integers(0, 6, (7, HEIGHT, WIDTH, 1), np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(CODECS[codec][0], rate=FPS, options=CODECS[codec][1])
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for frame in range(frames):
            top, left = int(270 + 200 * np.sin(frame / 70)), int(190 + 180 * np.cos(frame / 45))
            picture = pixels[top : top + HEIGHT, left : left + WIDTH] + noise[frame % len(noise)]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
