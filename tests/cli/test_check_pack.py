import pytest

from tests.support.packs import pack_samples, write_pack


def verdicts(result):
    return [line[:6] for line in result.stdout.splitlines() if line.startswith("[")]


def test_each_pack_has_one_line_and_any_failure_exits_1(tmp_path, cli):
    good, bad = write_pack(tmp_path / "good"), write_pack(tmp_path / "bad", samples=25)
    result = cli("check", good, "--batches", 3, "--batch-size", 5, "--samples", 10)
    assert verdicts(result) == ["[OK ] "]
    assert "24 samples (10 opened), state 5, action 3, chunk 4" in result.stdout
    assert "Made 3 batches of 5" in result.stdout
    assert verdicts(cli("check", good, bad, exit_code=1)) == ["[OK ] ", "[FAIL]"]


@pytest.mark.parametrize(
    ("samples", "manifest", "why"),
    [({"chunk": 6}, {"chunk": 6}, "has 6 steps"), ({"side": 16}, {"image_size": 16}, "has 16×16")],
)
def test_packs_that_will_not_mix_are_explained_unless_no_batches_are_asked_for(
    tmp_path, cli, samples, manifest, why
):
    packs = write_pack(tmp_path / "one"), write_pack(tmp_path / "other", pack_samples(**samples), **manifest)
    result = cli("check", *packs, exit_code=1)
    assert "won't mix" in result.stdout
    assert f"{packs[1]} {why}" in result.stdout
    cli("check", *packs, "--batches", 0)


@pytest.mark.parametrize(("flag", "width"), [("--max-state-dim", 5), ("--max-action-dim", 3)])
def test_a_width_past_the_maximum_is_explained(tmp_path, cli, flag, width):
    pack = write_pack(tmp_path / "pack")
    cli("check", pack, flag, width)
    result = cli("check", pack, flag, width - 1, exit_code=1)
    assert verdicts(result) == ["[FAIL]"]
    assert f"{width} dimensions, past the trainer's maximum of {width - 1}" in result.stdout


@pytest.mark.parametrize("arguments", [("--samples", -1), ("--batch-size", 0), ("--max-state-dim", 10**12)])
def test_senseless_flags_are_refused(tmp_path, cli, arguments):
    assert arguments[0] in cli("check", write_pack(tmp_path / "pack"), *arguments, exit_code=2).stderr
