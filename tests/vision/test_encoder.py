"""The pretrained encoder itself. `make test-vision` runs these; they download the model once."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from playwright.sync_api import expect

from robolens import RobolensError, export_dataset, rank, running
from robolens.demo import write_demo
from robolens.demo.simulation import BUMPED_CAMERA, DROPPED_CUBE, FAULTS
from robolens.embeddings import PATCHES, PICTURE_SIZE
from robolens.embeddings.encoder import DEFAULT_MODEL, load_encoder
from robolens.embeddings.pretrained import PretrainedEncoder
from tests.support.browser import panel_serve
from tests.support.hub import serving_hub
from tests.support.scenes import changes, filmed, reasons, takes

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
ARCHITECTURES = {
    "ViT": lambda: transformers.ViTForImageClassification(transformers.ViTConfig(**SMALL)),
    "registers": lambda: transformers.Dinov2WithRegistersModel(
        transformers.Dinov2WithRegistersConfig(**SMALL)
    ),
    "CLIP": lambda: transformers.CLIPModel(transformers.CLIPConfig(text_config=SMALL, vision_config=SMALL)),
    "ResNet": lambda: transformers.ResNetModel(
        transformers.ResNetConfig(hidden_sizes=[64] * 4, depths=[1] * 4)
    ),
}


@pytest.fixture(scope="module")
def dataset():
    listed = takes(10)
    listed[4] = replace(listed[4], end=(70, 100))
    return filmed(listed)


def pictures(count):
    return np.random.default_rng(0).integers(0, 256, (count, *PICTURE_SIZE[::-1], 3), "u1")


def test_its_distances_are_those_of_the_models_patch_tokens(model):
    given = np.array(
        [
            np.resize(filmed(takes(2)).pictures(id, "observation.images.front").picture(0), (168, 224, 3))
            for id in (0, 1)
        ]
    )
    values = (
        torch.tensor(given / 255, dtype=torch.float32) - torch.tensor([0.485, 0.456, 0.406])
    ) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        tokens = transformers.Dinov2Model.from_pretrained(model)(
            values.permute(0, 3, 1, 2)
        ).last_hidden_state[:, 1:]
    expected = 1 - torch.cosine_similarity(tokens[0], tokens[1].flip(0), dim=1).numpy()
    encoder = load_encoder(model)
    vectors = encoder.encode(given)
    found = encoder.distances(((vectors[0] - vectors[1, ::-1]) ** 2).sum(axis=1))
    assert np.abs(found - expected).mean() < 0.06
    assert np.corrcoef(found, expected)[0, 1] > 0.8


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_other_models_work_from_a_folder(tmp_path, name):
    ARCHITECTURES[name]().save_pretrained(tmp_path)
    vectors = load_encoder(tmp_path).encode(pictures(2))
    assert vectors.shape == (2, PATCHES, PretrainedEncoder.features)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=2), 1, rtol=1e-4)


def test_a_folder_without_a_model_is_refused(tmp_path, dataset):
    for source, words in [(tmp_path, r"no config\.json"), ("no such folder", "is not a folder")]:
        with pytest.raises(RobolensError, match=words):
            rank(dataset, encoder=source)


def failure(ranking):
    assert ranking.pictures.encoder == "colour"
    assert reasons(ranking) == {4: "unusual_ending"}
    [finding] = [each for each in ranking.findings if each.check == "encoder_failed"]
    return finding.message


def test_a_model_that_is_damaged_or_sees_no_pictures_leaves_colour_to_do_it(tmp_path, dataset):
    transformers.BertModel(transformers.BertConfig(**SMALL)).save_pretrained(tmp_path)
    assert "did not run" in failure(rank(dataset, encoder=tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    assert "did not run" in failure(rank(dataset, encoder=tmp_path))


def test_so_does_a_failed_download(dataset):
    assert "could not be downloaded" in failure(rank(dataset, encoder="lab/no-such-model"))


def test_so_does_too_little_memory(dataset, model, monkeypatch):
    with running(memory="200MB"):
        assert "memory budget" in failure(rank(dataset, encoder=model))

    def fill(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(PretrainedEncoder, "_encode", fill)
    assert "too little memory" in failure(rank(dataset, encoder=model))


def test_the_demos_dropped_cube_and_bumped_camera_are_found(tmp_path, model):
    ranking = rank(write_demo(tmp_path / "demo"), encoder=model)
    assert set(ranking.flagged) == {DROPPED_CUBE, *FAULTS}
    assert reasons(ranking)[DROPPED_CUBE] == "unusual_ending"
    assert changes(ranking) == [("session_view", list(range(BUMPED_CAMERA, 30)))]


TRUE_REASONS = {
    "g1_bottle": dict.fromkeys([2, 8, 15, 19, 64], "unusual_ending"),
    "cr5_banana": {26: "foreign", 34: "foreign"} | dict.fromkeys([24, 50, 79], "regrasp"),
}


@pytest.mark.parametrize("name", TRUE_REASONS)
def test_the_labelled_episodes_are_among_the_first_ten_with_true_reasons(test_data, model, name):
    labelled = set(map(int, json.loads((test_data / "labels.json").read_text())[name]))
    ranking = rank(test_data / "real" / name, encoder=model)
    assert labelled <= set(ranking.flagged[:10])
    assert {id: reasons(ranking)[id] for id in labelled} == TRUE_REASONS[name]
    assert len(set(ranking.flagged) - labelled) <= (len(ranking) - len(labelled)) / 10


@pytest.fixture
def own_hub(model, tmp_path):
    """A Hub on loopback that has the default model, and the environment of a user who has not fetched it."""
    with serving_hub() as hub:
        hub.repos[DEFAULT_MODEL] = {"main": model}
        names = {
            "HF_HOME": tmp_path / "hub",
            "HF_HUB_CACHE": tmp_path / "hub/hub",
            "ROBOLENS_CACHE": tmp_path / "cache",
        }
        env = {name: str(path) for name, path in names.items()} | {
            "HF_ENDPOINT": hub.url,
            "HF_HUB_OFFLINE": "0",
        }
        yield (
            hub,
            env | {"ROBOLENS_ENCODER": "", "ROBOLENS_PICTURES": "", "HF_TOKEN": "", "NO_PROXY": "127.0.0.1"},
        )


def test_the_command_fetches_the_default_model_only_with_pictures_and_only_once(own_hub, dataset, tmp_path):
    (hub, env), root = own_hub, export_dataset(dataset, tmp_path / "arm").path

    def run(*flags):
        command = [sys.executable, "-m", "robolens", "rank", str(root), "--json", *flags]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
        return [each["check"] for each in json.loads(done.stdout)["findings"]]

    assert (run(), hub.downloads) == (["no_pictures"], [])
    assert run("--pictures") == []
    fetched = list(hub.downloads)
    assert "model.safetensors" in fetched
    assert (run("--pictures"), hub.downloads) == ([], fetched)


@pytest.mark.browser
def test_the_page_asks_before_it_downloads(own_hub, dataset, tmp_path, page):
    (hub, env), root = own_hub, export_dataset(dataset, tmp_path / "arm").path
    with panel_serve(root, env=env) as server:
        page.goto(server.url)
        download = page.get_by_role("button", name=f"Download {DEFAULT_MODEL}")
        expect(download).to_be_visible()
        expect(page.get_by_role("heading", name="Worst episodes")).to_contain_text("1 of 10 flagged")
        assert hub.downloads == []
        download.click()
        expect(page.get_by_text("Looking at the pictures")).to_be_visible()
        expect(page.locator("progress:visible")).to_have_count(0)
        expect(page.get_by_text("colour alone")).to_have_count(0)
        assert "model.safetensors" in hub.downloads
