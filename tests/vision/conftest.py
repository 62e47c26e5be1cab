import os
import subprocess
import sys
from pathlib import Path

import pytest

from robolens.embeddings.encoder import DEFAULT_MODEL

_USERS_ENVIRONMENT = dict(os.environ)  # before the tests get private folders and go offline
_FETCH = (
    "import sys; from robolens.embeddings.model_files import fetch_model; print(fetch_model(sys.argv[1]))"
)


@pytest.fixture(scope="session")
def model():
    """The default model's folder in the user's Hub cache."""
    command = [sys.executable, "-c", _FETCH, DEFAULT_MODEL]
    done = subprocess.run(command, env=_USERS_ENVIRONMENT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())
