"""Proves the packaging: `python -m tests.release [wheel sdist git conda oldest newest]`.

Every step makes a fresh environment outside the checkout, from what is committed. `oldest` needs
Python 3.11, `newest` 3.13, and `conda` one of micromamba, mamba and conda.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

from tests.support.browser import Server, launched_chromium

CHECKOUT = Path(__file__).parents[1]


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in [shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]:
        if candidate and subprocess.run([candidate, "-V"], capture_output=True, check=False).returncode == 0:
            return candidate
    sys.exit(f"Python {version} is needed for this step. Put python{version} on PATH.")


def environment(folder, *requirements, python=sys.executable):
    run(python, "-m", "venv", folder / "env")
    scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)
    return scripts


def assert_shows_the_demo(scripts, folder):
    (empty := folder / "elsewhere").mkdir()
    run(scripts / "robolens", "--version", cwd=empty)
    explore = ["-m", "robolens", "explore", "--no-browser", "--port", "{port}"]
    options = {"python": scripts / "python", "cwd": empty, "env": {"ROBOLENS_CACHE": str(folder / "cache")}}
    with Server(*explore, **options) as server, launched_chromium() as browser:
        page = browser.new_page()
        page.goto(f"{server.url}?episode=3&frame=20", timeout=120_000)
        page.locator('canvas[role="img"][data-frame="20"]').first.wait_for(timeout=120_000)


def built(kind, folder, source):
    scripts = environment(folder / "builder", "build")
    run(
        scripts / "python",
        "-m",
        "build",
        f"--{kind}",
        "--outdir",
        folder / "dist",
        source,
        capture_output=True,
    )
    [archive] = (folder / "dist").iterdir()
    shutil.rmtree(source, ignore_errors=True)
    assert_shows_the_demo(environment(folder, archive), folder)
    assert list(folder.glob("env/**/site-packages/robolens/py.typed"))


def git(folder, source):
    assert_shows_the_demo(environment(folder, f"git+{source.as_uri()}"), folder)


def conda(folder, source):
    tool = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if tool is None:
        sys.exit("micromamba, mamba or conda is needed for this step.")
    run(
        tool,
        "env",
        "create",
        "--yes",
        "--quiet",
        "--prefix",
        folder / "env",
        "--file",
        "environment.yml",
        cwd=source,
    )
    assert_shows_the_demo(folder / "env" / ("Scripts" if os.name == "nt" else "bin"), folder)


def suite(version, at_lower_bounds, folder, source):
    project = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = (project["optional-dependencies"][name] for name in ("dask", "hdf5", "zarr", "rlds", "ros"))
    bounds = [*project["dependencies"], *(bound for each in extras for bound in each)]
    pins = [bound.replace(">=", "==") for bound in bounds] if at_lower_bounds else []
    scripts = environment(folder, f"{source}[test]", *pins, python=find_python(version))
    run(scripts / "python", "-m", "pytest", "-q", "--numprocesses", "auto", "--dist", "loadfile", cwd=source)


STEPS = {
    "wheel": partial(built, "wheel"),
    "sdist": partial(built, "sdist"),
    "git": git,
    "conda": conda,
    "oldest": partial(suite, "3.11", True),
    "newest": partial(suite, "3.13", False),
}

if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or STEPS:
        with tempfile.TemporaryDirectory(prefix="robolens-release-", ignore_cleanup_errors=True) as temporary:
            run("git", "clone", "--quiet", CHECKOUT, source := Path(temporary) / "source")
            try:
                STEPS[name](Path(temporary), source)
            except subprocess.CalledProcessError as error:
                print(error)
                failed.append(name)
        print(f"{name}: {'FAILED' if name in failed else 'passed'}", flush=True)
    sys.exit(bool(failed))
