import json
from random import Random

import pytest

from robolens import RobolensError, check
from tests.support import awkward
from tests.support.damage import errors, only
from tests.support.packs import write_pack


@pytest.mark.parametrize(("case", "trainer"), awkward.TABLE, ids=str)
def test_a_dataset_passes_only_where_the_trainer_reads_it(case, trainer, tmp_path):
    """`make test-trainers` holds the real trainers to the same table."""
    findings = check(case.write(tmp_path / "arm", trainer), trainer=trainer)
    if expected := case.expected[trainer].check:
        assert expected in errors(findings), findings
        assert all(finding.remedy for finding in findings)
    else:
        assert not errors(findings), findings


def test_an_unknown_trainer_lists_the_known(healthy):
    with pytest.raises(RobolensError, match="gr00t, lerobot, openpi"):
        check(healthy(), trainer="act")


@pytest.mark.parametrize("trainer", awkward.VERSIONS)
@pytest.mark.parametrize("seed", range(10))
def test_any_value_in_the_metadata_gives_findings_or_a_refusal(trainer, seed, tmp_path):
    random = Random(seed)
    root = next(case for case, _ in awkward.TABLE if case.name == "no camera").write(
        tmp_path / "arm", trainer
    )
    for path in sorted(root.glob("meta/*.json*")):
        values = (
            list(map(json.loads, path.read_text().splitlines()))
            if path.suffix == ".jsonl"
            else [json.loads(path.read_text())]
        )
        container, key = values, random.randrange(len(values))
        while isinstance(container[key], dict | list) and container[key] and random.random() < 0.85:
            container = container[key]
            key = random.choice(list(container) if isinstance(container, dict) else range(len(container)))
        container[key] = random.choice([None, "", "x" * 300, -1, 0.5, True, [], [[1], 2], {}, {"a": [None]}])
        path.write_text("".join(json.dumps(value) + "\n" for value in values))
    try:
        findings = check(root, trainer=trainer)
    except RobolensError as error:
        assert "info.json" in str(error)
    else:
        assert errors(check(root)) <= errors(findings)


def checked(name, trainer, tmp_path):
    """The findings without a trainer and with one, for a row of the table."""
    case = next(case for case, _ in awkward.TABLE if case.name == name)
    root = case.write(tmp_path / "arm", trainer)
    return check(root), check(root, trainer=trainer.upper())


@pytest.mark.parametrize(
    ("name", "trainer", "fault"),
    [
        ("List annotation", "openpi", "list_annotation"),
        ("integer actions", "gr00t", "integer_joints"),
        ("index from 100", "lerobot", "row_order"),
        ("no statistics", "lerobot", "stats_missing"),
    ],
)
def test_what_stops_one_trainer_is_told_once_and_is_no_error_until_it_is_chosen(
    name, trainer, fault, tmp_path
):
    general, chosen = checked(name, trainer, tmp_path)
    assert general.ok and only(general, fault)
    assert errors(chosen) == {fault} and only(chosen, fault)


def test_a_dataset_without_cameras_loads_with_a_warning(tmp_path):
    assert only(checked("no camera", "lerobot", tmp_path)[1], "no_camera").severity == "warning"


def test_a_training_pack_is_for_none_of_the_trainers(tmp_path):
    assert errors(check(write_pack(tmp_path / "pack"), trainer="lerobot")) == {"trainer_version"}
