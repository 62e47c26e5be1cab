"""A Python environment for each trainer, with packages from PyPI, and a process in it that takes requests."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from robolens.files import cache_folder

# For GR00T and openpi: what their data code imports, at the versions that they pin.
REQUIREMENTS = {
    "lerobot": "lerobot[dataset,lancedb-convert]==0.7.1",
    "groot": """torch==2.9.0 torchvision==0.24.0 torchcodec==0.8.0 numpy==1.26.4 pandas==2.2.3 scipy==1.15.3
        transformers==4.57.3 tyro==0.9.17 albumentations==1.4.18 opencv-python-headless<4.13 dm-tree
        diffusers==0.35.1 omegaconf==2.3.0 termcolor pyarrow==20.0.0""",
    "openpi": """lerobot==0.3.2 torch==2.7.1 torchcodec==0.4.0 datasets==3.6.0 huggingface_hub<1 av<16 numpy<2
        pyarrow==20.0.0 jax==0.5.3 flax==0.10.2 orbax-checkpoint==0.11.13 jaxtyping==0.2.36 beartype==0.19.0
        chex==0.1.90 augmax dm-tree equinox ml_collections==1.0.0 numpydantic sentencepiece tqdm-loggable tyro
        transformers==4.53.2 pytest""",
}
ENVIRONMENTS = Path(os.environ.get("TRAINER_ENVIRONMENTS") or cache_folder() / "trainer-environments")


class TrainerError(Exception):
    """The trainer's code raised an exception. The message is its traceback."""


class Worker:
    """One of the scripts in `workers/`, running in an environment with `paths` added to Python's path."""

    def __init__(self, script, python, paths, folder):
        self.python, self._result, self._log = python, folder / "result.npz", folder / "log.txt"
        self.variables = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONDONTWRITEBYTECODE": "1",  # a checkout stays as it is
            "HF_HOME": str(folder / "huggingface"),
            "HF_HUB_OFFLINE": "1",
            "NO_ALBUMENTATIONS_UPDATE": "1",
            "JAX_PLATFORMS": "cpu",
        }
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            command = [python, Path(__file__).with_name("workers") / script]
            self._process = subprocess.Popen(command, env=self.variables, cwd=folder, text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def call(self, function, **arguments):
        """The arrays that the script's `function` returns."""
        request = {"function": function, "arguments": arguments, "result": self._result}
        if self._process.poll() is None:
            print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise RuntimeError(f"The trainer's process ended:\n{self._log.read_text()[-3000:]}")
        if traceback := json.loads(reply):
            raise TrainerError(traceback)
        with np.load(self._result) as arrays:
            return dict(arrays)


def installed(name):
    """The Python of that environment, after installing it if it is new or its requirements have changed."""
    folder, requirements = ENVIRONMENTS.absolute() / name, REQUIREMENTS[name].split()
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    record = folder / "requirements.txt"
    if not record.exists() or record.read_text().split() != requirements:
        print(f"\nInstalling into {folder}. This downloads PyTorch, once.", flush=True)
        subprocess.run([python_312(), "-m", "venv", folder], check=True)
        clean = os.environ | {"PYTHONPATH": ""}
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], env=clean, check=True)
        record.write_text("\n".join(requirements) + "\n")
    return python


def python_312():
    """The one version that all three trainers take."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [os.environ.get("TRAINER_PYTHON"), sys.executable, shutil.which("python3.12")]
    test = "import sys; sys.exit(sys.version_info[:2] != (3, 12))"
    for candidate in filter(None, [*candidates, *pyenv.glob("versions/3.12*/bin/python")]):
        if not subprocess.run([candidate, "-c", test], capture_output=True).returncode:
            return candidate
    raise RuntimeError("The trainers need Python 3.12. Name it with TRAINER_PYTHON=...")
