import hashlib
import json
import sys

import pytest

from robolens import RobolensError, limits
from robolens.embodiments.gr00t.config import ActionConfig
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.gr00t.tags import BUILT_IN, TAGS
from tests.support.robots import CONFIG


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my config.py"


def loaded(path, text, tag=None):
    path.write_text(text, encoding="utf-8")
    return load_config(tag, path)


@pytest.mark.parametrize(
    "tag", ["LIBERO_PANDA", "libero_panda", " Libero_Sim ", "EmbodimentTag.LIBERO_PANDA"]
)
def test_a_tag_goes_by_name_or_value_in_any_case(tag):
    assert load_config(tag).tag == "libero_sim"


@pytest.mark.parametrize(
    ("tag", "name", "cause"),
    [
        ("UNITREE_G2", None, "Did you mean 'UNITREE_G1'"),
        ("new_embodiment", None, "no built-in config"),
        ("NEW_EMBODIMENT", "absent.py", "does not exist"),
        ("NEW_EMBODIMENT", "config.txt", r"not a \.py file"),
        ("NEW_EMBODIMENT", "empty.py", "must call register_modality_config"),
        ("XDOF", "config.py", "only for NEW_EMBODIMENT"),
    ],
)
def test_a_tag_with_no_config_is_refused_and_the_tags_are_listed(tmp_path, tag, name, cause):
    for file, text in {"config.txt": CONFIG, "config.py": CONFIG, "empty.py": ""}.items():
        (tmp_path / file).write_text(text)
    with pytest.raises(RobolensError, match=cause) as raised:
        load_config(tag, name and tmp_path / name)
    assert all(each in str(raised.value) for each in TAGS)


def test_a_config_imports_its_neighbours_and_leaves_nothing_behind(path, capfd):
    path.with_name("names.py").write_text("import numpy\nSTEPS = numpy.arange(4) * 2\nprint('hello')\n")
    before = set(sys.modules), list(sys.path), set(path.parent.iterdir()) | {path}
    config = loaded(path, "from names import STEPS\n" + CONFIG.replace("range(8)", "STEPS"))
    assert config.action.steps == (0, 2, 4, 6)
    assert config.action.action_configs == (ActionConfig("RELATIVE"), ActionConfig("ABSOLUTE"))
    assert config.state.mean_std_keys == ("arm",)
    assert before == (set(sys.modules), sys.path, set(path.parent.iterdir()))
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(path, encoding):
    plain = loaded(path, CONFIG)
    path.write_bytes(f"# größe\n{CONFIG}".replace("\n", "\r\n").encode(encoding))
    assert load_config(path=path) == plain


def test_a_config_may_change_a_built_in_one_for_itself_alone(path):
    text = CONFIG.split("KEYS")[0] + 'MODALITY_CONFIGS["libero_sim"]["action"].delta_indices = range(5)'
    assert loaded(path, text).action.steps == (0, 1, 2, 3, 4)
    assert len(load_config("libero_sim").action.steps) == 16


def test_a_config_may_copy_a_built_in_one_as_a_dataclass(path):
    text = CONFIG.split("KEYS")[0] + (
        "import copy, dataclasses\n"
        'config = copy.deepcopy(MODALITY_CONFIGS["robocasa_gr1_tabletop"])\n'
        'config["action"] = dataclasses.replace(config["action"], delta_indices=[0, 3])\n'
        "register_modality_config(config)"
    )
    config = loaded(path, text)
    assert (config.tag, config.action.steps, len(config.relative_keys)) == ("new_embodiment", (0, 3), 4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('KEYS = ["arm", "gripper"]', "KEYS = 1 / 0", "line 5: ZeroDivisionError"),
        ('KEYS = ["arm", "gripper"]', "KEYS = = 1", "line 5: SyntaxError"),
        ('KEYS = ["arm", "gripper"]', "raise SystemExit(3)", "line 5: SystemExit: 3"),
        ('KEYS = ["arm", "gripper"]', "import broken", r"line 5, in .*broken\.py at line 2: NameError"),
        ('KEYS = ["arm", "gripper"]', "import gr00t.model", "line 5: .* can import only"),
        ('KEYS = ["arm", "gripper"]', "import os; os._exit(0)", "ended its process"),
        ('KEYS = ["arm", "gripper"]', 'KEYS = ["arm"]', "line 8: .* 2 action_configs for 1 modality_keys"),
        ('KEYS = ["arm", "gripper"]', 'KEYS = "arm"', "line 7: .* must be a list of names"),
        ('"rep": "ABSOLUTE"', '"rep": "ABS"', "line 8: .* RELATIVE, DELTA, ABSOLUTE"),
        ("list(range(8))", "[0.5]", "line 8: TypeError"),
        ("list(range(8))", "range(8)", r"line 8: .* only a list as delta_indices.* list\(\)"),
        ('["arm", "gripper"]', '("arm", "gripper")', "line 7: .* must be a list of names"),
        ('"rep": "ABSOLUTE"', '"rep": "absolute"', "line 8: .* RELATIVE, DELTA, ABSOLUTE"),
        (
            "ActionRepresentation.RELATIVE",
            '"relative"',
            "line 12: .* as absolute.*=ActionRepresentation.RELATIVE",
        ),
        ("ActionType.NON_EEF", '"non_eef"', "line 12: .* GR00T fails.*=ActionType.NON_EEF"),
        ("Tag.NEW_EMBODIMENT", "Tag.LIBERO_PANDA", r"line 17: .*CONFIGS\[EmbodimentTag.LIBERO_PANDA.value"),
        ("EmbodimentTag.NEW_EMBODIMENT", '"new_embodiment"', "line 17: .* only an EmbodimentTag"),
        ("\nregister_", "\nregister_modality_config(config)\nregister_", "line 18: .* refuses a second"),
        (
            "\nregister_",
            "\nMODALITY_CONFIGS[EmbodimentTag.XDOF] = config\n#",
            "would ignore EmbodimentTag.XDOF",
        ),
        ("\nregister_", '\nconfig["action"].delta_indices = range(4)\nregister_', "only a list"),
    ],
)
def test_a_config_that_fails_is_told_with_its_file_and_line(path, old, new, message):
    path.with_name("broken.py").write_text("\nnothing\n")
    with pytest.raises(RobolensError, match=f"my config.py .*{message}"):
        loaded(path, CONFIG.replace(old, new))


def test_text_in_place_of_an_enum_passes_where_gr00t_does_what_it_says(path):
    text = CONFIG.replace("ActionRepresentation.RELATIVE, ActionType.NON_EEF", '"absolute", "non_eef"')
    assert loaded(path, text).action.action_configs == (ActionConfig(), ActionConfig())


def test_a_relative_action_needs_its_state_among_the_state_s_keys(path):
    with pytest.raises(RobolensError, match="'arm', which is not among the state's modality_keys"):
        loaded(path, CONFIG.replace("modality_keys=KEYS, mean", 'modality_keys=["gripper"], mean'))


def test_a_config_may_reuse_any_modality_of_a_built_in_one(path):
    reuse = (
        'base = MODALITY_CONFIGS["oxe_droid_relative_eef_relative_joint"]\n'
        'config |= {"language": base["language"], "video": base["video"]}\n'
        'config["state"].sin_cos_embedding_keys = '
        'MODALITY_CONFIGS["robocasa_gr1_tabletop"]["state"].sin_cos_embedding_keys[-1:]\n'
    )
    config = loaded(path, CONFIG + reuse)
    assert config.language.keys == ("annotation.language.language_instruction",)
    assert (config.video.steps, config.state.sin_cos_keys) == ((-15, 0), ("waist",))


def test_a_config_that_never_ends_is_stopped(path, monkeypatch):
    monkeypatch.setattr(limits, "CONFIG_SECONDS", 0.3)
    with pytest.raises(RobolensError, match="still running"):
        loaded(path, "import time; time.sleep(60)")


def test_the_tags_are_gr00t_s(test_data):
    expected = json.loads((test_data / "gr00t_embodiments.json").read_text())
    found = {name: {"value": value} for name, value in TAGS.items()}
    for entry in found.values():
        if config := BUILT_IN.get(entry["value"]):
            configs = config.action.action_configs
            assert (config.state.steps, config.action.steps[0]) == ((0,), 0)
            entry |= {name: list(getattr(config, name).keys) for name in ("state", "action")}
            entry |= {"cameras": list(config.video.keys), "horizon": len(config.action.steps)}
            entry["action_configs"] = configs and [list(vars(each).values()) for each in configs]
    assert found == expected


@pytest.mark.parametrize(
    ("name", "tag", "file"),
    [
        ("g1_bottle", None, "g1_config.py"),
        ("poses", "new_embodiment", "poses_config.py"),
        ("gr1_pick_place", "robocasa_gr1_tabletop", None),
    ],
)
def test_the_fingerprinted_values_hash_to_gr00t_s_fingerprints(test_data, name, tag, file):
    folder = test_data / "expected" / name
    config = load_config(tag, file and folder / file)
    dumped = {
        k: json.dumps(config.fingerprint_fields(k), sort_keys=True, separators=(",", ":"))
        for k in config.relative_keys
    }
    found = {key: "sha256:" + hashlib.sha256(text.encode()).hexdigest() for key, text in dumped.items()}
    assert found == json.loads((folder / "relative_stats.json").read_text())["__fingerprints__"]
