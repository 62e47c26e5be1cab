"""Video files that are not where the metadata says, or that it does not list."""

from collections.abc import Iterator

from robolens.datasets.check import CheckContext
from robolens.datasets.video_files import locate_videos, why_not_located
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.checks import LeRobotCheck
from robolens.formats.lerobot.layout import walk_files
from robolens.formats.lerobot.reader import LeRobotDataset

_SUFFIXES = (".mp4", ".mkv", ".avi", ".mov", ".webm")
_MISPLACED = Fault(
    "video_pointer",
    "error",
    "The metadata points to the wrong file for {feature} of {}",
    'Correct "video_path" in meta/info.json, or move the files to where it says.',
)
_UNLISTED = Fault(
    "unlisted_video",
    "warning",
    "There are videos that belong to no episode or camera",
    "Remove them if they are left over. Otherwise an episode or a camera is missing from the metadata.",
)


class VideoPathCheck(LeRobotCheck):
    name, label, order = "video_paths", "Video paths", 49

    def skip_reason(self, context: CheckContext) -> str | None:
        return why_not_located(context)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        def declared_file(episode: int, camera: str) -> str | None:
            fields = dataset.listed[episode].fields if episode in dataset.listed else {}
            return next(iter(dataset.layout.video_files(episode, fields, camera)), None)

        files, misplaced = context.shared(locate_videos), False
        for file in files:
            if file.name != (declared := declared_file(id := file.episodes[0], file.camera)):
                misplaced, figures = True, f"{declared} declared, found at {file.name}"
                yield _MISPLACED.of(file.camera).at((id,), figures, path=file.name)
        cameras = [key for key, feature in dataset.features.items() if feature.dtype == "video"]
        located = sum(len(file.episodes) for file in files)
        # If any episode's video is not where it should be, an unlisted file may be that video.
        if dataset.listed and not misplaced and located == len(cameras) * len(dataset.episodes):
            lost = dataset.listed.keys() - dataset.episodes.keys()
            claimed = {file.name for file in files} | {
                declared_file(id, key) for id in lost for key in cameras
            }
            if unlisted := sorted(set(walk_files(dataset.root, "videos", _SUFFIXES)) - claimed):
                examples = unlisted[0] + (f" and {len(unlisted) - 1:,} more" if unlisted[1:] else "")
                yield _UNLISTED.at((), examples, path=unlisted[0])
