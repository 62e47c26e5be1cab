"""The plain way to verify a v2.1 conversion: `python verify_plainly.py RAW DATASET`.

NumPy loads each npz, rows are compared one by one, and each video is decoded once from its start.
It looks for no shift in time and names no cause.
"""

import json
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd
from PIL import Image

SAMPLES = 5


def main(raw: Path, dataset: Path) -> None:
    for episode, folder in enumerate(sorted(raw.iterdir())):
        frames = json.loads((folder / "metadata.json").read_text())["num_frames"]
        joints = [np.load(folder / f"lowdim/head/{frame:010d}.npz")["joints"] for frame in range(frames)]
        rows = pd.read_parquet(dataset / f"data/chunk-000/episode_{episode:06d}.parquet")
        assert len(rows) == frames - 1
        assert "task_index" in rows
        for frame, (state, action) in enumerate(zip(rows["observation.state"], rows["action"], strict=True)):
            assert np.allclose(state, joints[frame], atol=1e-5)
            assert np.allclose(action, joints[frame + 1], atol=1e-5)
        sampled = set(np.linspace(0, len(rows) - 1, SAMPLES).astype(int))
        for camera in folder.glob("rgb/*"):
            video = dataset / f"videos/chunk-000/observation.images.{camera.name}/episode_{episode:06d}.mp4"
            with av.open(str(video)) as container:
                for frame, picture in enumerate(container.decode(video=0)):
                    if frame in sampled:
                        jpeg = np.asarray(Image.open(camera / f"{frame:010d}.jpg"), np.float32)
                        assert np.abs(picture.to_ndarray(format="rgb24") - jpeg).mean() <= 10


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
