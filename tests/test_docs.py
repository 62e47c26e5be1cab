"""The manual holds: its commands and Python run, its links lead somewhere, and it lists what there is."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import robolens
from robolens import limits
from robolens.demo import cached_demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("robolens ")]


@pytest.fixture
def beside_the_demo(tmp_path, monkeypatch):
    shutil.copytree(cached_demo(), tmp_path / "demo")
    (tmp_path / "my_plugins.py").write_text("\n".join(blocks("docs/extending.md", "python")))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_every_command_runs(cli, beside_the_demo, page):
    for line in commands(page):
        arguments = shlex.split(line, comments=True)[1:]
        if arguments == ["demo", "demo"]:
            shutil.rmtree("demo")
        cli(*arguments, exit_code=int("# exits 1" in line))


def test_the_python_page_runs_and_names_all_that_is_public(beside_the_demo):
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert names["summaries"]["action"].count == names["ds"].frames
    assert [name for name in robolens.__all__ if f"`{name}" not in text_of("docs/python.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_limit_is_stated():
    assert [
        name for name in vars(limits) if name.isupper() and f"`{name}`" not in text_of("docs/limits.md")
    ] == []


def test_conda_gets_the_same_lower_bounds_as_pip():
    listed = re.findall(r"^  - (\S+)$", text_of("environment.yml"), re.MULTILINE)
    assert set(tomllib.loads(text_of("pyproject.toml"))["project"]["dependencies"]) <= set(listed)
