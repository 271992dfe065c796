import json
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects

from curriculum_gym import CurriculumError
from curriculum_gym.language import model_folder

SHARDS = ["model-1.safetensors", "model-2.safetensors"]
WHOLE = ["config.json", "tokenizer.json", "model.safetensors.index.json", *SHARDS]


@pytest.fixture
def hub(tmp_path, monkeypatch, capsys):
    """A Hub with one model. It notes what had been printed when each download began."""
    hub = SimpleNamespace(files={"config.json": 600, "model.safetensors": 90_400_000}, downloads=[])

    def snapshot_download(name, local_files_only=False, dry_run=False, **patterns):
        files = list(filter_repo_objects(hub.files, **patterns))
        if dry_run:
            sizes = {file: hub.files[file] for file in files}.items()
            return [SimpleNamespace(filename=f, file_size=n, will_download=True) for f, n in sizes]
        if not local_files_only:
            hub.downloads.append(capsys.readouterr().err)
            for file in files:
                (tmp_path / file).touch()
        return str(tmp_path)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return hub


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))


def test_a_model_is_named_with_its_size_before_its_one_download(hub, tmp_path):
    hub.files |= {"tokenizer.json": 1, "all_results.json": 1, "onnx/config.json": 1, "model.bin": 1}
    assert model_folder("maker/small") == model_folder("maker/small") == tmp_path
    assert hub.downloads == ["Downloading maker/small (90 MB).\n"]
    fetched = {file.name for file in tmp_path.iterdir()}
    assert fetched == {"config.json", "model.safetensors", "tokenizer.json"}


def test_a_model_without_safetensors_is_not_fetched(hub):
    del hub.files["model.safetensors"]
    with pytest.raises(CurriculumError, match="no safetensors"):
        model_folder("maker/old")
    assert hub.downloads == []


@pytest.mark.parametrize("missing", WHOLE)
def test_offline_only_a_whole_model_is_taken_from_the_cache(offline, tmp_path, missing):
    repository = tmp_path / "models--maker--small"
    snapshot = repository / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    for file in WHOLE:
        (snapshot / file).write_text(json.dumps({"weight_map": dict(enumerate(SHARDS))}))
    assert model_folder("maker/small") == snapshot
    (snapshot / missing).unlink()
    with pytest.raises(CurriculumError, match=r"[oO]ffline.*hf download maker/small"):
        model_folder("maker/small")


def test_a_folder_is_used_if_it_holds_a_model(tmp_path):
    with pytest.raises(CurriculumError, match="neither a folder nor"):
        model_folder(tmp_path / "missing")
    with pytest.raises(CurriculumError, match=r"no config\.json"):
        model_folder(tmp_path)
    (tmp_path / "config.json").touch()
    assert model_folder(tmp_path) == tmp_path
