"""One process for each trainer serves all tests, since importing a trainer takes longer than any test."""

import os
from pathlib import Path

import pytest

from tests.real_trainers.environments import Worker, installed


def checkout(variable, package):
    """The folder that `variable` names. If it names none, the test is skipped."""
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    folder = Path(os.environ[variable]).expanduser().resolve()
    if not (folder / package).is_dir():
        pytest.exit(f"{variable} is {folder}, which has no folder {package}. Name the top of a checkout.", 2)
    return folder


@pytest.fixture(scope="session")
def start(pytestconfig, tmp_path_factory):
    def start(script, environment, paths=()):
        with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            python = installed(environment)
        return Worker(script, python, paths, tmp_path_factory.mktemp(environment))

    return start


@pytest.fixture(scope="session")
def lerobot(start):
    with start("run_lerobot.py", "lerobot") as worker:
        yield worker


@pytest.fixture(scope="session")
def gr00t(start):
    with start("run_gr00t.py", "groot", [checkout("GR00T_CHECKOUT", "gr00t")]) as worker:
        yield worker


@pytest.fixture(scope="session")
def openpi(start):
    folder = checkout("OPENPI_CHECKOUT", "src/openpi")
    paths = [folder / "src", folder / "packages/openpi-client/src"]
    if os.environ.get("OPENPI_LEROBOT_CHECKOUT"):
        paths.append(checkout("OPENPI_LEROBOT_CHECKOUT", "lerobot/common"))
    with start("run_openpi.py", "openpi", paths) as worker:
        yield worker
