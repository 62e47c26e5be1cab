"""A route that no other episode of the task takes."""

import numpy as np

from robolens.ranking.batch import extent, peak
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.robust import LEAST_COHORT, quantiles, spread_out

_MOST_RELATED = 64


def judge(scene: Scene) -> Conclusions:
    scales, outline, cohorts = scene.profile.scales, scene.outline, scene.cohorts
    curves = np.flatnonzero(scales.moving[scene.profile.joints.measured])
    if len(outline.lengths) < LEAST_COHORT or not len(curves):
        return
    path = outline.path[:, curves]
    weights = np.where(scales.gripper[curves], 0.4, 1).astype(np.float32)[:, None]
    deviations = path - cohorts.usual(path)

    def clue(at: int, which: int) -> Clue:
        size, point = peak(np.abs(deviations[at, which]))
        points = extent(np.abs(deviations[at, which]), point, 0.4)
        name, amount = scene.name(curves[which]), scene.amount(curves[which], float(size))
        text = f"The path is unlike the others: {name} is up to {amount} from the usual one."
        return Clue(text, curves[which], outline.path_frames[at, points])

    # As a whole, against the episodes that are most like it.
    distance = cohorts.isolation((path * weights).reshape(len(path), -1))
    apart = cohorts.excess(distance, 0.08, times=1.6) / cohorts.caution
    worst = (deviations**2 * weights**2).sum(axis=2).argmax(axis=1)
    yield Evidence("path", apart**2, lambda at: clue(at, worst[at]))

    # In a few joints, by going where the others don't, at that stage or any near it.
    low, high = path.copy(), path.copy()
    for shift in (1, 2, 3):
        for bound, reduce in ((low, np.minimum), (high, np.maximum)):
            reduce(bound[..., shift:], path[..., :-shift], out=bound[..., shift:])
            reduce(bound[..., :-shift], path[..., shift:], out=bound[..., :-shift])
    beyond = np.maximum(path - cohorts.usual(high, 0.85), cohorts.usual(low, 0.15) - path).clip(0)
    outside = np.sort(beyond * weights**0.5, axis=2)[..., -3:].mean(axis=2)
    joint = np.sqrt((np.sort(outside, axis=1)[:, -3:] ** 2).sum(axis=1))
    furthest = outside.argmax(axis=1)
    yield Evidence(
        "path",
        (cohorts.excess(joint, 0.3, times=2) / cohorts.caution) ** 2,
        lambda at: clue(at, furthest[at]),
    )

    # By holding its joints in a relation that the others never have.
    some = spread_out(len(curves), _MOST_RELATED)
    strange, worst_related = _strangeness(scene, path[:, some])
    blame = some[worst_related]
    yield Evidence(
        "path",
        (cohorts.excess(strange, 4, times=1.5) / cohorts.caution) ** 3,
        lambda at: clue(at, blame[at]),
    )

    # By leaving out a joint that nearly all the others use.
    used = np.ptp(path, axis=2)
    due = cohorts.usual(used, 0.1)

    def unused(at: int, which: int) -> Clue:
        text = f"{scene.name(curves[which])} hardly moves, though it does in nearly every other episode."
        return Clue(text, curves[which], scene.whole(at))

    yield Evidence.by_curve("path", due / (used + 0.02) / 15 / cohorts.caution[:, None], unused)


def _strangeness(scene: Scene, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[episodes]`: the Mahalanobis distance of each one's oddest poses, and the curve most to blame."""
    poses = path.transpose(0, 2, 1)
    strange, blame = np.zeros(len(path), np.float32), np.zeros(len(path), int)
    for judged, against in scene.cohorts.groups:
        others = poses[against[spread_out(len(against), 128)]].astype(float)
        kept = others
        for _ in range(2):  # the second fit leaves out the oddest episodes of the first
            flat = kept.reshape(-1, kept.shape[2])
            centre = flat.mean(axis=0)
            inverse = np.linalg.inv(
                (flat - centre).T @ (flat - centre) / len(flat) + 0.04**2 * np.eye(len(centre))
            )
            odd = (((others - centre) @ inverse) * (others - centre)).sum(axis=2).max(axis=1)
            kept = others[odd <= quantiles(odd, 0.85)[0]]
        own = (poses[judged] - centre).astype(np.float32)
        terms = (own @ inverse.astype(np.float32)) * own
        squares = terms.sum(axis=2)
        strange[judged] = np.sqrt(np.sort(squares, axis=1)[:, -3:].mean(axis=1).clip(0))
        blame[judged] = terms[np.arange(len(own)), squares.argmax(axis=1)].argmax(axis=1)
    return strange, blame
