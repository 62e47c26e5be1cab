"""Versions, templates, leftovers, and files that are unfinished or placeholders."""

import shutil

import pytest

from robolens import check
from tests.support.damage import V3_ROWS, assert_sound, edit_info, errors, only, v2_rows
from tests.support.datasets import arm_episodes, write_dataset

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.mark.parametrize(("version", "label"), [("v2.0", "v3.0"), ("v3.0", "v2.1"), ("v3.0", None)])
def test_a_wrong_version_label_is_told_with_the_true_layout(healthy, version, label):
    edit_info(root := healthy(version), codebase_version=label)
    findings = check(root)
    assert errors(findings) == {"version_label"}
    assert f"laid out as {version}" in only(findings, "version_label").message


def test_harmless_spellings_are_accepted(healthy):
    template = "data\\chunk-{episode_chunk:03d}\\episode_{episode_index:06d}.parquet"
    edit_info(root := healthy(), codebase_version="V2.1", total_frames="174", fps=30.0, data_path=template)
    assert_sound(root, "version_label", "wrong_total", "path_template")


def test_leftovers_of_another_layout_are_reported_and_not_counted(healthy, twins):
    root = healthy("v3.0")
    shutil.copy(twins("v2.1", ()) / v2_rows(1), root / v2_rows(1))
    assert only(assert_sound(root, "wrong_total"), "leftover_layout").path == v2_rows(1)


@pytest.mark.parametrize("template", ["../{episode_index}.parquet", "data/{nonsense", 7])
def test_a_template_that_names_no_file_is_an_error(healthy, template):
    edit_info(root := healthy(), data_path=template)
    assert errors(check(root)) == {"path_template"}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "cut short"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(POINTER), "Git LFS"),
        (lambda path: (path.unlink(), path.symlink_to("nowhere")), "broken link"),
        (lambda path: path.unlink(), "missing"),
    ],
)
@pytest.mark.parametrize(
    ("version", "file", "lost"), [("v2.1", v2_rows(1), (1,)), ("v3.0", V3_ROWS, (0, 1, 2))]
)
def test_a_lost_file_is_one_error_and_no_cascade(healthy, spoil, cause, version, file, lost):
    spoil((root := healthy(version)) / file)
    [finding] = [each for each in check(root) if each.severity == "error"]
    assert (finding.path, finding.episodes) == (file, lost)
    assert cause in finding.message
    assert finding.remedy


def test_many_lost_files_make_one_line(tmp_path):
    root = write_dataset(tmp_path, arm_episodes([20] * 12))
    for episode in range(2, 11):
        (root / v2_rows(episode)).write_bytes(POINTER)
    assert only(check(root), "damaged_file").episodes == tuple(range(2, 11))


@pytest.mark.parametrize("listed", [True, False])
def test_a_dataset_without_rows_does_not_pass(healthy, listed):
    shutil.rmtree((root := healthy()) / "data")
    if not listed:
        (root / "meta/episodes.jsonl").write_text("")
        edit_info(root, total_episodes=0, total_frames=0)
    assert errors(check(root)) == {"missing_file" if listed else "no_rows"}
