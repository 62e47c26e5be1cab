"""Copies of a dataset in which some episodes have one known fault each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

import robolens
from benchmarks.faults import FAULTS, Robot, Take, quaternion
from robolens.embodiments.inference import infer_keys
from robolens.embodiments.loading import load_embodiment
from tests.support.datasets import write_dataset

# The rivals know only these keys, so every copy is written with them.
STATE, ACTION = "observation.state", "action"
Episodes = dict[int, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Planted:
    """`places` has the features and dimensions that were hit; `frames` is None for all of them."""

    kind: str
    gross: bool
    places: frozenset[tuple[str, int]]
    frames: tuple[int, int] | None

    def is_located_by(self, finding: robolens.Finding) -> bool:
        """Whether it names the joint, or frames that are the fault's and not far more.

        A fault that has neither must be named by its kind.
        """
        if (finding.feature, finding.dimension) in self.places:
            return True
        if self.frames and finding.frames:
            (first, last), (start, end) = self.frames, finding.frames
            return start <= last + 1 and first - 1 <= end and end - start <= 2 * (last - first) + 10
        return not self.places and finding.check == self.kind


@dataclass(frozen=True)
class Source:
    """A healthy dataset, in memory."""

    name: str
    episodes: Episodes
    names: dict[str, list[str] | None]
    tasks: dict[int, str]
    robot: Robot

    @classmethod
    def read(cls, path: Path) -> "Source":
        dataset = robolens.open_dataset(path)
        keys = infer_keys(dataset)
        episodes = {
            position: tuple(
                column.reshape(len(column), -1) for column in map(dataset.read(id, keys).get, keys)
            )
            for position, id in enumerate(dataset.episodes)
        }
        embodiment = load_embodiment(dataset)
        pairs = embodiment.comparable_pairs
        labels = {joint.action: f"{joint.group} {joint.label(dataset)}" for joint in embodiment.joints}
        paired = [(state, action) for state, action in pairs if (state[0], action[0]) == keys]
        if not paired:
            raise SystemExit(f"{dataset.name} has no paired joints to plant faults in.")
        joints = [(state[1], action[1]) for state, action in paired]
        robot = Robot.of(
            list(episodes.values()), joints, [labels[action] for _, action in paired], dataset.fps
        )
        names = {
            new: list(dataset.features[old].names) or None
            for new, old in zip((STATE, ACTION), keys, strict=True)
        }
        tasks = {at: " ".join(each.tasks) for at, each in enumerate(dataset.episodes.values())}
        return cls(dataset.name, episodes, names, tasks, robot)

    def write(self, root: Path, episodes: Episodes) -> Path:
        columns = {
            id: {STATE: state.astype("f4"), ACTION: action.astype("f4")}
            for id, (state, action) in episodes.items()
        }
        return write_dataset(
            root,
            columns,
            version="v3.0",
            fps=self.robot.fps,
            names=self.names,
            tasks=self.tasks,
            per_file=1000,
        )

    def trials(self, seed: int, share: float) -> Iterator[tuple[Episodes, dict[int, Planted]]]:
        """Copies with faults in `share` of the episodes, until each kind is planted at both strengths."""
        random = np.random.default_rng(seed)
        kinds = [
            kind for kind in FAULTS if kind != "sign_flip" or quaternion(self.episodes[0][0]) is not None
        ]
        deck = [(kind, gross) for kind in kinds for gross in (False, True)]
        count = max(1, round(share * len(self.episodes)))
        dealt = (deck[at] for _ in range(count) for at in random.permutation(len(deck)))
        for _ in range(-(-len(deck) // count)):
            ids = random.permutation(len(self.episodes)).tolist()
            episodes, planted = dict(self.episodes), {}
            for id, other, (kind, gross) in zip(ids[:count], ids[::-1], islice(dealt, count), strict=False):
                state, action = (side.astype(float) for side in self.episodes[id])
                take = Take(state, action, self.robot, random, gross, self.episodes[other])
                FAULTS[kind](take)
                places = {
                    place
                    for joint in take.joints
                    for place in zip((STATE, ACTION), self.robot.joints[joint], strict=True)
                }
                episodes[id], planted[id] = (
                    (take.state, take.action),
                    Planted(kind, gross, frozenset(places), take.frames),
                )
            yield episodes, planted
