import gzip
import json
import re
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robolens
from robolens import limits
from robolens.checks.runner import check_datasets
from tests.support.datasets import edit_json, snapshot
from tests.support.mutations import json_values, spoilt
from tests.support.packs import describe, jpeg, members, npz, pack_samples, write_pack, write_shard

LAST = "shard-00003.tar"


def results(root, **options):
    """The result for the pack, and the one for its batches."""
    return list(check_datasets([robolens.open_dataset(root)], False, None, None, options))


def checked(root, **options):
    return results(root, **options)[0]


def kinds(root, **options):
    return [(each.check, each.severity) for each in checked(root, **options).findings]


def meta(**arrays):
    return lambda sample: sample["meta.npz"].update(arrays)


def member(name, data):
    return lambda sample: sample.update({name: data})


ONE_SAMPLE = {
    "no cam0": ("pack_members", lambda sample: sample.pop("cam0.jpg")),
    "no cam1": ("pack_members", lambda sample: sample.pop("cam1.jpg")),
    "no meta": ("pack_members", lambda sample: sample.pop("meta.npz")),
    "a fourth member": ("pack_members", member("depth.png", b"x")),
    "a dot in the key": ("pack_members", member("__key__", "take.7")),
    "a key of another shard": ("pack_duplicate_key", member("__key__", "001_00003")),
    "a cut npz": ("pack_broken_npz", member("meta.npz", npz(state=np.ones(5))[:-9])),
    "an object array": ("pack_broken_npz", meta(state=np.array([None] * 5))),
    "an array that expands": ("pack_broken_npz", meta(state=np.zeros(5 << 20, "f4"))),
    **{
        f"no {name}": ("pack_keys", lambda sample, name=name: sample["meta.npz"].pop(name))
        for name in ("state", "action_chunk", "action_is_pad", "state_dim", "action_dim", "task_index")
    },
    "float64 state": ("pack_dtype", meta(state=np.ones(5))),
    "float16 actions": ("pack_dtype", meta(action_chunk=np.ones((4, 3), "f2"))),
    "integer padding": ("pack_dtype", meta(action_is_pad=np.zeros(4, int))),
    "a float task": ("pack_dtype", meta(task_index=1.0)),
    "a state of two axes": ("pack_shape", meta(state=np.ones((1, 5), "f4"))),
    "flat actions": ("pack_shape", meta(action_chunk=np.ones(12, "f4"))),
    "short padding": ("pack_shape", meta(action_is_pad=np.zeros(3, bool))),
    "a short chunk": (
        "pack_shape",
        meta(action_chunk=np.ones((3, 3), "f4"), action_is_pad=np.zeros(3, bool)),
    ),
    "another width": ("pack_width", meta(state=np.ones(6, "f4"), state_dim=6)),
    "a wrong state_dim": ("pack_dim_field", meta(state_dim=4)),
    "a wrong action_dim": ("pack_dim_field", meta(action_dim=64)),
    "an unknown task": ("pack_task", meta(task_index=2)),
    "NaN in the state": ("pack_non_finite", meta(state=np.float32([0, 0, np.nan, 0, 0]))),
    "infinity in a late step": (
        "pack_non_finite",
        meta(action_chunk=np.float32([[0] * 3] * 3 + [[np.inf] * 3])),
    ),
    "padding in the middle": ("pack_padding", meta(action_is_pad=np.array([False, False, True, False]))),
    "only padding": ("pack_padding", meta(action_is_pad=np.ones(4, bool))),
    "an empty cam0": ("pack_picture", member("cam0.jpg", b"")),
    "a cut cam0": ("pack_picture", member("cam0.jpg", jpeg(5)[:-20])),
    "junk for cam1": ("pack_picture", member("cam1.jpg", b"junk")),
    "a small cam0": ("pack_picture_size", member("cam0.jpg", jpeg(5, (16, 16)))),
    "a wide cam1": ("pack_picture_size", member("cam1.jpg", jpeg(5, (32, 48)))),
}


def test_a_sound_pack_has_no_findings_and_is_left_as_it_was(tmp_path):
    samples = pack_samples()
    samples[0]["cam1.jpg"] = b""
    root = write_pack(tmp_path / "pack", samples)
    before = snapshot(tmp_path)
    pack, batches = check_datasets([robolens.open_dataset(root)], False, None, None, {})
    assert pack.findings == batches.findings == ()
    assert "24 samples (24 opened)" in pack.summary
    assert "Made 2 batches" in batches.summary
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("position", [0, 22], ids=["first", "late"])
@pytest.mark.parametrize("rule", ONE_SAMPLE)
def test_one_sample_that_breaks_one_rule_gives_that_error_alone(tmp_path, rule, position):
    check, spoil = ONE_SAMPLE[rule]
    samples = pack_samples()
    spoil(samples[position])
    root = write_pack(tmp_path / "pack", samples)
    [finding] = [each for each in checked(root).findings if each.severity == "error"]
    assert finding.check == check
    assert f"shard-0000{position // 6}.tar" in finding.message
    assert samples[position]["__key__"].partition(".")[0] in finding.message


def rewritten(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def relisted(change):
    return lambda path: write_shard(path, change(members(pack_samples()[18:])))


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("pack_missing_shard", lambda path: path.unlink()),
        ("pack_cut_shard", rewritten(lambda data: data[: len(data) // 3])),
        ("pack_cut_shard", rewritten(lambda data: data[: data.index(b"003_00005")])),
        ("pack_cut_shard", rewritten(lambda data: b"")),
        ("pack_broken_shard", rewritten(lambda data: data.replace(b"003_00004.cam0", b"003_00009.cam0"))),
        ("pack_broken_shard", rewritten(gzip.compress)),
        ("pack_empty_shard", relisted(lambda listed: [])),
        ("pack_members_apart", relisted(lambda listed: [*listed[1:], listed[0]])),
        ("pack_duplicate_key", relisted(lambda listed: [*listed, *listed[-3:]])),
    ],
)
def test_a_bad_last_shard_gives_one_error_with_its_path(tmp_path, check, spoil):
    root = write_pack(tmp_path / "pack")
    spoil(root / LAST)
    report = checked(root, samples=4)
    assert [(each.check, each.path) for each in report.findings] == [(check, str(root / LAST))]
    assert report.dataset.frames >= 18


@pytest.mark.parametrize(
    ("check", "manifest"),
    [
        ("pack_unlisted_shard", {"shards": [f"shard-0000{n}.tar" for n in range(3)]}),
        ("pack_missing_shard", {"shards": [f"shard-0000{n}.tar" for n in range(5)]}),
        ("pack_manifest", {"shards": [f"shard-0000{n}.tar" for n in (0, 1, 2, 3, 3)]}),
        ("pack_manifest", {"shards": 5}),
        *(("pack_manifest", {name: None}) for name in ("shards", "chunk", "samples", "episodes")),
        ("pack_manifest", {"chunk": 10**9}),
        ("pack_chunk", {"chunk": 5}),
        ("pack_samples_count", {"samples": 10**9}),
        ("pack_episodes_count", {"episodes": 25}),
        ("pack_picture_size", {"image_size": None}),
    ],
)
def test_a_wrong_manifest_gives_one_error(tmp_path, check, manifest):
    assert kinds(write_pack(tmp_path / "pack", **manifest)) == [(check, "error")]


def test_the_count_of_episodes_is_held_against_the_padding(tmp_path):
    assert kinds(write_pack(tmp_path / "pack", episodes=5)) == [("pack_episodes_count", "warning")]


@pytest.mark.parametrize(
    ("name", "check"), [("manifest.json", "pack_manifest"), ("tasks.json", "pack_tasks_file")]
)
@pytest.mark.parametrize("text", [None, '{"0": ', "[]"])
def test_the_samples_are_still_checked_without_a_sound_json_file(tmp_path, name, check, text):
    samples = pack_samples(side=256, length=2)
    samples[5]["meta.npz"]["state_dim"] = 9
    root = write_pack(tmp_path / "pack", samples, image_size=256)
    (root / name).unlink() if text is None else (root / name).write_text(text)
    assert sorted(kinds(root)) == [("pack_dim_field", "error"), (check, "error")]


@pytest.mark.parametrize("name", ["state", "action_chunk"])
@pytest.mark.parametrize(
    ("scale", "offset", "expected"),
    [
        (1, 6, [("pack_not_normalised", "error")]),
        (1, -6, [("pack_not_normalised", "error")]),
        (51, 0, [("pack_not_normalised", "error")]),
        (0, 1, [("pack_constant", "warning")]),
        (49, 4.9, []),
    ],
)
def test_values_must_look_normalised(tmp_path, name, scale, offset, expected):
    samples = pack_samples()
    for position, sample in enumerate(samples):
        sample["meta.npz"][name][..., 2] = offset + scale * (-1) ** position
    findings = checked(write_pack(tmp_path / "pack", samples)).findings
    assert [(each.check, each.severity, each.dimension) for each in findings] == [(*e, 2) for e in expected]


def test_samples_are_drawn_from_every_shard_and_zero_takes_all(tmp_path):
    samples = pack_samples(episodes=4, length=40)
    for sample in samples[120:]:
        sample["meta.npz"]["task_index"] = 5
    samples[17]["meta.npz"]["state_dim"] = 1
    root = write_pack(tmp_path / "pack", samples, per_shard=40)
    few, every = checked(root, samples=8), checked(root, samples=0)
    assert "(8 opened)" in few.summary
    assert [each.check for each in few.findings] == ["pack_task"]
    assert [(each.check, each.episode, each.frames) for each in every.findings] == [
        ("pack_dim_field", 0, (17, 17)),
        ("pack_task", 3, (0, 39)),
    ]
    assert "39 more samples" in every.findings[1].message


def test_a_fault_in_many_shards_is_one_finding(tmp_path):
    samples = pack_samples()
    for sample in samples:
        sample["meta.npz"]["task_index"] = 5
    [finding] = checked(write_pack(tmp_path / "pack", samples)).findings
    assert (finding.check, finding.episodes) == ("pack_task", (0, 1, 2, 3))


def test_a_pack_with_nothing_to_check_fails(tmp_path):
    assert ("pack_no_samples", "error") in kinds(describe(tmp_path, [], 0, episodes=0))


def test_a_member_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    samples = pack_samples()
    samples[20]["cam0.jpg"] = bytes(3 << 20)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBER_BYTES", 2 << 20)
    [finding] = checked(write_pack(tmp_path / "pack", samples)).findings
    assert "past the limit of 2 MiB" in finding.message


def test_packs_from_the_webdataset_writer_pass(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    with webdataset.ShardWriter(str(tmp_path / "shard-%06d.tar"), maxcount=10, verbose=0) as writer:
        for sample in pack_samples():
            arrays = {name: np.asarray(value) for name, value in sample["meta.npz"].items()}
            writer.write(sample | {"meta.npz": arrays, "__key__": f"run/{sample['__key__']}"})
    pack, batches = results(describe(tmp_path, sorted(path.name for path in tmp_path.glob("*.tar")), 24))
    assert (pack.findings, batches.findings, pack.dataset.frames) == ((), (), 24)
    assert batches.summary.startswith("Made 2 batches")


@pytest.mark.parametrize("folder", ["", "./", "run/", "./run/", "v1.0/", "v1.0/run/", "__meta__/"])
@pytest.mark.parametrize("extra", ["._fork", ".DS_Store", "README", "notes.txt", "__a.b__", "sub/x.txt"])
@pytest.mark.parametrize("at", [0, 1])
def test_a_shard_passes_exactly_where_webdataset_yields_only_whole_samples(tmp_path, folder, extra, at):
    iterators = pytest.importorskip("webdataset.tariterators")
    listed = members(pack_samples(episodes=1, length=2))
    listed.insert(at, (extra, b"\0"))
    write_shard(shard := tmp_path / "shard-0.tar", [(folder + name, data) for name, data in listed])
    with shard.open("rb") as stream:
        files = iterators.tar_file_expander([{"url": shard.name, "stream": stream}])
        whole = [{"cam0.jpg", "cam1.jpg", "meta.npz"} <= set(each) for each in iterators.group_by_keys(files)]
    pack = robolens.open_dataset(describe(tmp_path, [shard.name], 2, episodes=1))
    assert (pack.findings.ok, pack.frames) == (whole == [True, True], sum(whole))


def test_the_files_that_macos_adds_inside_a_folder_are_named_as_the_cause(tmp_path):
    root = write_pack(tmp_path / "pack")
    listed = members(pack_samples()[18:])
    write_shard(root / LAST, [(f"run/{fork}{name}", data) for name, data in listed for fork in ("._", "")])
    [finding] = checked(root).findings
    assert (finding.check, finding.severity) == ("pack_hidden_member", "error")
    assert "run/._003_00000.cam0.jpg" in finding.message and "COPYFILE_DISABLE" in finding.remedy


def test_packs_as_people_copy_and_edit_them_pass(tmp_path):
    root = write_pack(tmp_path / "my 箱")
    forks = [
        (name, data) for n, d in members(pack_samples()[18:]) for name, data in [(f"._{n}", b"\0"), (n, d)]
    ]
    write_shard(root / LAST, forks, tarfile.GNU_FORMAT)
    (root / f"._{LAST}").write_bytes(b"\0")
    edit_json(root / "manifest.json", lambda m: m.update(chunk="4", samples=24.0, image_size=[32, 32]))
    edit_json(root / "manifest.json", lambda m: m.update(shards=[f"D:\\out\\{each}" for each in m["shards"]]))
    for name in ("manifest.json", "tasks.json"):
        (root / name).write_text((root / name).read_text(), "utf-16", newline="\r\n")
    assert kinds(root) == []


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root = write_pack(tmp_path_factory.mktemp("mutated") / "pack", pack_samples(length=2), per_shard=4)
    return root, snapshot(root)


@pytest.mark.parametrize("name", ["manifest.json", "tasks.json", "shard-00001.tar"])
@given(data=st.data())
def test_a_spoilt_file_costs_no_other_shard(small, name, data):
    root, originals = small
    for path, content in originals.items():
        (root / path).write_bytes(content)
    content = (root / name).read_bytes()
    ways = spoilt(content)
    if name.endswith(".json"):
        value = json.loads(content)
        changes = st.dictionaries(st.sampled_from([*value, "fps"]), json_values, max_size=2)
        ways |= changes.map(lambda changed: json.dumps(value | changed).encode())
    (root / name).write_bytes(data.draw(ways))
    pack, batches = results(root, batches=1, batch_size=2)
    assert int(re.search(r"\((\d+) opened\)", pack.summary)[1]) >= 4
    assert (pack.findings.ok and batches.findings.ok) == batches.summary.startswith("Made 1 batch")
