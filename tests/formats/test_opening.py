import numpy as np
import pytest

import robolens
from robolens.errors import DatasetChangedError
from robolens.formats.opening import is_dataset, reopen_dataset
from robolens.formats.outputs import write_output
from tests.support.datasets import write_dataset

ACTIONS = np.arange(12.0).reshape(6, 2)


def register_format(format_name="table", detect=lambda path: path.suffix == ".txt", open=None):
    def read(path):
        return robolens.ArrayDataset([{"action": np.loadtxt(path)}], fps=10)

    members = {
        "name": format_name,
        "label": f"{format_name} of numbers",
        "detect": staticmethod(detect),
        "open": staticmethod(open or read),
    }
    robolens.register(type("Table", (robolens.Format,), members))


def fail(path):
    raise OSError("no driver")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "logs").mkdir()
    np.savetxt(path := tmp_path / "logs/arm.txt", ACTIONS)
    return path


def test_a_plug_in_s_dataset_gets_its_format_root_and_name(file, cli):
    register_format()
    for path in (file, file.parent):
        dataset = robolens.open_dataset(path)
        assert (dataset.format, dataset.format_label) == ("table", "table of numbers")
        assert (dataset.root, dataset.name) == (file, "arm.txt")
    np.testing.assert_array_equal(dataset.read(0)["action"], ACTIONS)
    assert (is_dataset(file), is_dataset(file.parent)) == (True, False)
    assert cli("info", file, "--json").json["frames"] == 6
    assert f"file      {file}" in cli("info", file).stdout


def test_a_changed_file_is_refused_until_it_is_opened_again(file):
    register_format()
    dataset = robolens.open_dataset(file)
    np.savetxt(file, ACTIONS[:4])
    with pytest.raises(DatasetChangedError):
        dataset.read(0)
    assert reopen_dataset(dataset).frames == 4


def test_no_output_replaces_a_plug_in_s_file_or_lands_in_its_folder(file):
    register_format()
    with pytest.raises(robolens.RobolensError, match="belongs to the dataset"):
        write_output(file, "report")
    write_output(file.with_name("report.html"), "report")
    register_format("logs", detect=lambda path: path.name == "logs")
    with pytest.raises(robolens.RobolensError, match="belongs to the dataset"):
        write_output(file.with_name("other.html"), "report")
    np.testing.assert_array_equal(np.loadtxt(file), ACTIONS)


def test_a_detect_that_raises_is_named_and_stops_no_other_format(file):
    register_format("broken", detect=fail)
    with pytest.raises(robolens.RobolensError, match=r"not a dataset.*The format broken failed.*no driver"):
        robolens.open_dataset(file)
    register_format()
    [finding] = robolens.open_dataset(file).findings
    assert (finding.check, finding.severity) == ("plugin_failed", "warning")
    assert "The format broken" in finding.message


@pytest.mark.parametrize(("open", "cause"), [(fail, "no driver"), (lambda path: [], "returned a list")])
def test_an_open_that_fails_is_an_error_that_names_the_format(file, open, cause):
    register_format(open=open)
    with pytest.raises(robolens.RobolensError, match=f"arm.txt cannot be opened. The format table .*{cause}"):
        robolens.open_dataset(file)


def test_the_refusal_lists_every_format(tmp_path):
    register_format()
    with pytest.raises(robolens.RobolensError, match=r"LeRobot \(.*info\.json\).*; table of numbers\."):
        robolens.open_dataset(tmp_path)


def test_a_lerobot_folder_opens_without_loading_plug_ins(tmp_path, monkeypatch):
    root, loaded = write_dataset(tmp_path / "arm"), tmp_path / "loaded"
    (tmp_path / "plugin.py").write_text(f"open({str(loaded)!r}, 'w').close()")
    monkeypatch.setenv("ROBOLENS_PLUGINS", str(tmp_path / "plugin.py"))
    robolens.open_dataset(root)
    assert not loaded.exists()
    assert not is_dataset(tmp_path)
    assert loaded.exists()
