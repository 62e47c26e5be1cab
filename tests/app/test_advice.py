import ast
import re
from pathlib import Path

import pytest

import robolens
from robolens.app.components.advice import in_page_terms

PACKAGE = Path(robolens.__file__).parent


@pytest.mark.parametrize(
    ("advice", "on_page"),
    [
        (
            "Drop or trim the episode, or give --no-videos.",
            "Drop or trim the episode, or untick the cameras.",
        ),
        ("If this is intended, give --action-shift 0.", "If this is intended, set “Action shift” to 0."),
        ("Give a shorter --horizon.", "Give a shorter “Horizon”."),
        ("Give --output-dir to write somewhere else.", "Set “Folder” to write somewhere else."),
        ("Name the pairs with --embodiment.", "Name the pairs on the Embodiment page."),
    ],
)
def test_advice_names_the_control(advice, on_page):
    assert in_page_terms(advice) == on_page


@pytest.mark.parametrize(
    "text",
    [
        "Run `robolens norm lerobot DATASET --horizon 8` first.",
        "Start robolens with --embodiment FILE.",
        "Train with --dataset.root set to /data/a--horizon.",
    ],
)
def test_commands_and_other_programs_flags_stay(text):
    assert in_page_terms(text) == text


@pytest.mark.parametrize("folder", ["verification", "formats/lerobot", "stats", "export"])
def test_no_message_of_a_page_s_work_names_a_flag(folder):
    left = []
    for file in (PACKAGE / folder).rglob("*.py"):
        tree = ast.parse(file.read_text(encoding="utf-8"))
        docstrings = {id(each.value) for each in ast.walk(tree) if isinstance(each, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings:
                sentence = re.sub(r"`[^`]*`", "", in_page_terms(node.value))
                left += [sentence] if re.search(r" --[a-z].*\.$", sentence) else []
    assert left == []
