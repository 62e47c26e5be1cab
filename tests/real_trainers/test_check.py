"""Each trainer does with each awkward dataset what the table says.

`tests/checks/test_trainers.py` holds `check --trainer` to the same table.
"""

import numpy as np
import pytest

import robolens
from tests.real_trainers.environments import TrainerError
from tests.support import awkward
from tests.support.datasets import CAMERA, painted, stamp

REFUSED = [(case, trainer) for case, trainer in awkward.TABLE if case.expected[trainer].check]


@pytest.mark.parametrize(("case", "trainer"), awkward.TABLE, ids=str)
def test_the_trainer_does_what_the_table_says(case, trainer, request, tmp_path):
    outcome, why = load(
        request.getfixturevalue(trainer), case, trainer, case.write(tmp_path / "arm", trainer)
    )
    assert outcome == case.expected[trainer].outcome, why


@pytest.mark.parametrize(("case", "trainer"), REFUSED, ids=str)
def test_where_check_advises_an_export_the_trainer_reads_that_export(case, trainer, request, tmp_path):
    worker, root = request.getfixturevalue(trainer), case.write(tmp_path / "arm", trainer)
    errors = [each for each in robolens.check(root, trainer=trainer) if each.severity == "error"]
    is_advised = all("`robolens export" in each.remedy for each in errors)
    try:
        copy = robolens.export_dataset(root, tmp_path / "copy", format=awkward.VERSIONS[trainer]).path
    except robolens.RobolensError:
        assert not is_advised
        return
    findings = robolens.check(copy, trainer=trainer)
    assert findings.ok or not is_advised, findings
    if findings.ok:
        assert load(worker, case, trainer, copy) == ("reads", None)


def load(worker, case, trainer, root):
    """The outcome as the table words it, and the reason for it."""
    options = {"cameras": [CAMERA] if case.has_pictures else []} if trainer == "openpi" else {}
    try:
        samples = worker.call("samples", root=root, **options)
    except TrainerError as error:
        return "fails", str(error)
    why = next(mistakes(case, trainer, samples), None)
    return "misreads" if why else "reads", why


def mistakes(case, trainer, samples):
    """How the samples differ from the episodes that were written. A state tells which frame it is of."""
    episodes = case.episodes
    frames = [(int(state[0]), int(state[1])) for state in samples["state"]]
    if sorted(frames) != [(id, frame) for id in episodes for frame in range(len(episodes[id]["action"]))]:
        yield "It does not give each frame once."
    actions = [episodes[id]["action"].take([frame, frame + 1], axis=0, mode="clip") for id, frame in frames]
    if not np.array_equal(samples["action"], actions):
        yield "It gives the wrong actions."
    if samples["task"].tolist() != [case.tasks[id] for id, _ in frames]:
        yield "It gives the wrong tasks."
    cameras = [pictures for key, pictures in samples.items() if key.startswith("pictures/")]
    if case.has_pictures and not cameras:
        yield "The policy gets no pictures."
    if any(list(map(painted, pictures)) != [stamp(*each) for each in frames] for pictures in cameras):
        yield "It gives the wrong pictures."
    if trainer == "openpi":
        return  # its statistics are no part of a dataset
    for name, key in (("state", "observation.state"), ("action", "action")):
        rows = np.concatenate([episode[key] for episode in episodes.values()])
        if trainer == "lerobot":
            expected = (samples[name] - rows.mean(axis=0)) / rows.std(axis=0)
        else:
            low, high = np.quantile(rows, [0.01, 0.99], axis=0)
            expected = np.clip((samples[name] - low) / (high - low) * 2 - 1, -1, 1)
        if not np.allclose(samples[f"normalized/{name}"], expected, atol=1e-4):
            yield f"It scales the {name} wrongly."
