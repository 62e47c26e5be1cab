import json
import re
import shlex
from pathlib import Path

import pytest

from robolens import load_embodiment, save_embodiment
from robolens.app.access import Access
from robolens.app.pages.embodiment.view import EmbodimentView
from robolens.app.pages.normalisation.view import NormalisationView
from robolens.app.session import Session
from tests.support.browser import panel_serve
from tests.support.datasets import edit_json, snapshot
from tests.support.explorer import click_link, text_of
from tests.support.robots import ARM_MODALITY, CONFIG, arm, moves, robot


@pytest.fixture
def editor(tmp_path):
    folder = tmp_path / "allowed"
    editor = EmbodimentView(Session(arm(folder / "arm"), access=Access((folder,))))
    editor.options.folder = str(folder)
    return editor


def ask(editor, do, value=None, at=0, side="actions"):
    row = getattr(editor, side).rows[at]
    if do == "remove":
        press(row.remove)
    else:
        setattr(row, {"rename": "title"}.get(do, do), value)


def press(button):
    button.clicks += 1


def test_an_edit_reaches_the_session_s_results_and_can_be_undone(editor):
    ask(editor, "rename", "limb")
    editor.fields.horizon = 5
    assert {name: each.mean.shape for name, each in editor.session.relative_summaries.wait().items()} == {
        "limb": (5, 3)
    }
    press(editor.undo)
    press(editor.undo)
    assert (editor.session.resolved_embodiment.value.actions[0].name, editor.fields.horizon) == ("arm", 16)
    assert editor.undo.disabled


def test_the_editor_follows_the_session(editor, tmp_path, caplog):
    editor.session.horizon = 7
    assert editor.fields.horizon == 7
    ask(editor, "remove")
    other = robot(
        tmp_path / "other", lambda random: dict(zip(("state", "actions"), moves(random, 2), strict=True))
    )
    editor.session.dataset = other
    assert not caplog.records
    editor.options.file_type = "modality.json"
    assert editor.options.folder == str(other.root / "meta")
    assert [row.title for row in editor.actions.rows] == ["joints"]
    assert editor.undo.disabled


@pytest.mark.parametrize(
    ("do", "value", "message"),
    [("rename", "gripper", "already"), ("rename", " ", "not empty"), ("state", "gripper", "same width")],
)
def test_a_refused_edit_is_explained_and_changes_nothing(editor, do, value, message):
    before = editor.session.resolved_embodiment.value
    ask(editor, do, value)
    assert message in editor.alert.object
    assert editor.session.resolved_embodiment.value == before


def test_an_edit_that_unpairs_an_action_says_so(editor):
    ask(editor, "remove", side="states")
    assert "This left arm with no state" in text_of(editor)
    press(editor.undo)
    assert "no state" not in text_of(editor)


def test_a_tag_with_another_horizon_gives_a_config_that_agrees_with_its_statistics(spiked, tmp_path, cli):
    session = Session(spiked, embodiment="LIBERO_PANDA", horizon=5, trainer="gr00t")
    editor = EmbodimentView(session)
    ask(editor, "relative", True)
    editor.options.param.update(file_type="gr00t config", folder=str(tmp_path))
    press(editor.files.save)
    press(NormalisationView(session).write)
    command = shlex.split(re.search(r"robolens norm gr00t .*?\.py", text_of(editor))[0])
    assert len(json.loads((spiked.root / "meta/relative_stats.json").read_text())["x"]["mean"]) == 5
    assert cli(*command[1:], "--json").json["written"] == []


def test_a_file_with_other_content_is_replaced_only_by_an_answer_and_can_be_had_back(editor):
    path = editor.session.dataset.root / "meta/modality.json"
    ask(editor, "rename", "limb")
    editor.options.restore({"file_type": "modality.json"})
    press(editor.files.save)
    press(editor.files.save)
    assert json.loads(path.read_text()) == ARM_MODALITY
    path.write_text(theirs := json.dumps(ARM_MODALITY | {"annotation": {}}))
    click_link(editor, "Replace")
    assert path.read_text() == theirs  # the answer was about another content
    click_link(editor, "Replace")
    assert list(json.loads(path.read_text())["action"]) == ["limb", "gripper"]
    assert Path(re.search(r"\S+\.bak", text_of(editor))[0]).read_text() == theirs
    assert editor.session.notice is None


def test_an_embodiment_from_a_newer_robolens_is_left_as_it_is(editor):
    path = Path(editor.options.folder, editor.files.download.filename)
    path.write_text(newer := json.dumps({"format": "robolens-embodiment", "version": 99}))
    press(editor.files.save)
    assert "Upgrade robolens" in editor.files.alert.object
    assert path.read_text() == newer


def test_edits_outlive_a_reopening_and_a_save_to_changed_files_is_refused(editor):
    root = editor.session.dataset.root
    ask(editor, "rename", "limb")
    edit_json(root / "meta/info.json", lambda info: info.update(robot_type="other"))
    before = snapshot(root.parent)
    press(editor.files.save)
    assert "Nothing was written" in text_of(editor)
    assert snapshot(root.parent) == before
    assert editor.session.dataset.robot_type == "other"
    assert editor.session.resolved_embodiment.value.actions[0].name == "limb"
    assert not editor.undo.disabled


def test_nothing_is_written_outside_the_allowed_folders_or_when_read_only(editor, tmp_path):
    before = snapshot(tmp_path)
    editor.options.folder = str(tmp_path)
    press(editor.files.save)
    assert "outside the folders" in editor.files.alert.object
    locked = EmbodimentView(Session(editor.session.dataset, access=Access((tmp_path,), read_only=True)))
    locked.options.folder = str(tmp_path)
    press(locked.files.save)
    assert locked.files.save.disabled
    assert "read-only" in locked.files.alert.object
    assert snapshot(tmp_path) == before


def test_a_typed_path_opens_a_saved_file_but_never_runs_a_config(editor, tmp_path):
    folder = tmp_path / "allowed"
    (folder / "config.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()\n{CONFIG}")
    editor.fields.path = str(folder / "config.py")
    assert "Python code" in editor._opening.error
    assert not (folder / "ran").exists()
    editor.fields.path = str(
        save_embodiment(load_embodiment(editor.session.dataset, horizon=3), folder / "e.json")
    )
    assert editor.session.resolved_embodiment.value.horizon == 3


def test_a_broken_modality_file_can_be_left_behind(tmp_path):
    editor = EmbodimentView(Session(arm(tmp_path, modality={"state": {"arm": {"start": 0, "end": 9}}})))
    assert editor.files.save.disabled
    press(editor.infer)
    assert editor.session.resolved_embodiment.value.action("arm").state == "arm"
    assert not editor.files.save.disabled


@pytest.mark.browser
def test_groups_are_split_named_paired_and_saved_by_clicking(page, tmp_path):
    from playwright.sync_api import expect

    names = [f"<b>{at}</b>" for at in range(7)]
    dataset = robot(tmp_path / "robot", lambda random: moves(random, 7), names)
    with panel_serve(dataset.root, cwd=tmp_path) as server:
        page.goto(f"{server.url}?view=embodiment")
        dimensions = page.locator(".actions .dimension")
        expect(dimensions).to_have_text(names)
        dimensions.nth(0).click()
        dimensions.nth(5).click(modifiers=["Shift"])
        page.get_by_role("button", name="New group").click()
        page.get_by_label("Name of action group 2").fill("tool")
        page.keyboard.press("Enter")
        page.get_by_label("Format of tool").select_option("xyz + rotation vector")

        first = page.get_by_label("Name of action group 1")
        first.fill("tool")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("named 'tool' already")
        expect(first).to_have_value("joints")
        first.fill("gripper")
        page.get_by_role("button", name="Absolute").first.click()  # which also ends the typing
        expect(page.get_by_label("Format of gripper")).to_be_visible()
        page.get_by_label("State of gripper").select_option("Not paired")
        expect(page.get_by_role("button", name="Relative").first).to_be_disabled()
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_label("State of gripper")).to_have_value("gripper")

        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text(re.compile("^Saved "))).to_be_visible()
        page.get_by_role("button", name="wall-x keys").click()
        expect(page.get_by_role("heading", name="test_arm_wallx_keys.json")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_text("Download", exact=True).click()
        keys = json.loads(download.value.path().read_text())

    assert keys["action"] == {"master_gripper": [6, 7], "master_tool": [0, 6]}
    saved = load_embodiment(dataset, tmp_path / "test_arm_embodiment.json")
    assert [(g.name, g.span, g.state, g.relative, g.pose) for g in saved.actions] == [
        ("gripper", (6, 7), "gripper", False, None),
        ("tool", (0, 6), "tool", True, "xyz_rotvec"),
    ]


def test_another_name_keeps_the_tag_and_is_kept_by_the_saved_file(spiked, tmp_path):
    editor = EmbodimentView(Session(spiked, embodiment="LIBERO_PANDA"))
    editor.fields.title = "my panda"
    editor.options.folder = str(tmp_path)
    press(editor.files.save)
    again = EmbodimentView(Session(spiked, embodiment=tmp_path / "my_panda_embodiment.json"))
    assert again.fields.title == "my panda"
    assert (
        again.session.resolved_embodiment.value.config.tag
        == load_embodiment(spiked, "LIBERO_PANDA").config.tag
    )
