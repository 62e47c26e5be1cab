import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from robolens import registry
from robolens.cli import main
from tests.support.priority import give_up_real_time

pytest_plugins = ["tests.support.browser", "tests.support.twins"]
collect_ignore = ["real_trainers", "vision"]  # `make test-trainers` and `make test-vision` name those

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test sees the user's caches or verdicts, or asks the Hub."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ROBOLENS_CACHE", "ROBOLENS_DATA", "HF_HOME", "HF_LEROBOT_HOME"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("ROBOLENS_ENCODER", "colour")  # whether or not the extra is installed
        patch.setenv("ROBOLENS_PICTURES", "off")  # the tests of the explorer's own look turn it on
        yield


@pytest.fixture(autouse=True)
def no_private_verdicts_left(private_folders):
    """Verdicts follow a dataset's content, and many tests have the same content."""
    reviews = Path(os.environ["ROBOLENS_DATA"], "reviews")
    yield
    shutil.rmtree(reviews, ignore_errors=True)


@pytest.fixture(autouse=True)
def ordinary_priority():
    give_up_real_time()


@pytest.fixture(scope="session")
def test_data():
    """The folder with `real/`, `synthetic/` and `expected/`. Never write to it."""
    folder = os.environ.get("ROBOLENS_TEST_DATA")
    if not folder:
        pytest.skip("ROBOLENS_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def copy_of(test_data, tmp_path):
    """Makes a writable copy of a dataset, as in `copy_of("real/g1_bottle")`."""

    def copy(name, videos=False):
        out = tmp_path / Path(name).name
        shutil.copytree(test_data / name, out, ignore=None if videos else shutil.ignore_patterns("videos"))
        for path in [out, *out.rglob("*")]:
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
        return out

    return copy


@pytest.fixture
def cli():
    """Runs a command in this process. With `--json`, the result's `json` is its strict document."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    def run(*arguments, exit_code=0):
        result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        if "--json" in arguments and exit_code != 2:
            result.json = json.loads(result.stdout, parse_constant=refuse)
        return result

    return run


@pytest.fixture(autouse=True)
def no_plug_ins_left(monkeypatch):
    """What a test registers, or names with --plugin, is gone before the next."""
    monkeypatch.setenv(registry.PLUGIN_FILES, "")
    yield
    for key in [key for key, each in registry._registered.items() if not each.is_built_in]:
        del registry._registered[key]
    registry._loaded.clear()
    registry._load_failures.clear()
    registry._entry_points.cache_clear()
