import os
import subprocess
import sys
import time

import psutil
import pytest

from robolens import check, limits
from robolens.checks import pictures, videos
from robolens.video.isolation import DecoderError, DecoderPool, report_progress
from tests.support import decoders
from tests.support.damage import errors, named


def children():
    return {child.pid for child in psutil.Process().children() if "isolation" in " ".join(child.cmdline())}


def test_a_crash_or_a_hang_costs_one_call():
    with DecoderPool(timeout=1) as pool:
        first = pool.call(os.getpid)
        assert pool.call(os.write, 1, b"chatter") == 7
        assert pool.call(os.getpid) == first != os.getpid()
        with pytest.raises(DecoderError, match="crashed"):
            pool.call(os._exit, 3)
        with pytest.raises(DecoderError, match="hung for 1 s"):
            pool.call(time.sleep, 600)
        with pytest.raises(DecoderError, match="ValueError"):
            pool.call(int, "x")
        assert pool.call(abs, -2) == 2
    assert not children()


def test_work_that_gets_on_may_outlast_the_timeout():
    report_progress()  # harmless outside a child
    with DecoderPool(timeout=2) as pool:
        assert pool.call(decoders.plod, 3) == 3


def test_a_decoder_that_fails_on_one_file_costs_only_that_file(healthy, monkeypatch):
    root = healthy(video=True)
    monkeypatch.setattr(limits, "DECODER_SECONDS", 8)
    monkeypatch.setattr(videos, "_inspect_index", lambda *_: None)
    monkeypatch.setattr(videos, "inspect_with_ffmpeg", decoders.inspect_badly)
    monkeypatch.setattr(pictures, "analyze_video", decoders.analyze_badly)
    findings = check(root, deep=True)
    assert errors(findings) == {"decoder_failure"}
    [failure] = named(findings, "decoder_failure")
    assert failure.episodes == (1, 2, 3)
    assert failure.details[-1].startswith("Episode 3: it crashed")
    assert named(findings, "black_first_picture")[0].episode == 0  # its pictures were still decoded
    assert not children()


def test_a_script_needs_no_main_guard_and_the_working_directory_is_not_imported(healthy, tmp_path):
    root = healthy(video=True)
    (root / "pickle.py").write_text("raise SystemExit('imported from the dataset')")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, robolens\n"
        "findings = robolens.check('.', deep=True)\n"
        "print(findings.ok, {'av', 'pandas', 'scipy', 'bokeh', 'PIL'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, script], cwd=root, capture_output=True, text=True, check=True)
    assert (run.stdout, run.stderr) == ("True set()\n", "")
