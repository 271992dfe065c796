import shutil
from pathlib import Path

import pytest

from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo.config import used_files
from curriculum_gym.zoo.config.preset_files import load_preset, stored_preset
from curriculum_gym.zoo.config.used_files import as_stored, keep_copies

PRESET = """
env: {id: Maze-v0, kwargs: {maps: [a.txt], mode: human, title: v1.0}}
algorithm: PPO
steps: 9
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in {"my.yaml": PRESET, "a.txt": "first", "human": ""}.items():
        (folder / name).write_text(text)
    return folder


def test_a_file_is_found_beside_its_preset_and_an_override_in_the_current_folder(project):
    preset = load_preset("project/my.yaml", ["env.kwargs.other=project/a.txt"])
    file = str(project / "a.txt")
    assert preset.env.kwargs == {"maps": [file], "mode": "human", "title": "v1.0", "other": file}


def test_a_run_reads_its_copy_once_the_original_has_changed(project, tmp_path):
    stored = as_stored(load_preset("project/my.yaml").to_data())
    keep_copies(stored, tmp_path / "run")
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    assert stored_preset(stored, moved).env.kwargs["maps"] == [str(project / "a.txt")]

    (project / "a.txt").write_text("later")
    preset = stored_preset(stored, moved)
    assert Path(preset.env.kwargs["maps"][0]).read_text() == "first"
    assert as_stored(preset.to_data())["env"] == stored["env"]
    assert as_stored(load_preset("project/my.yaml").to_data())["env"] != stored["env"]


def test_a_huge_file_is_left_where_it_is_and_must_not_change(project, monkeypatch):
    monkeypatch.setattr(used_files, "MAX_BYTES", 4)
    stored, run = as_stored(load_preset("project/my.yaml").to_data()), Path("run")
    with pytest.warns(CurriculumWarning, match="keeps no copy"):
        keep_copies(stored, run)
    assert not run.exists()
    assert stored_preset(stored, run).env.kwargs["maps"] == [str(project / "a.txt")]
    (project / "a.txt").write_text("later")
    with pytest.raises(CurriculumError, match="has changed or gone"):
        stored_preset(stored, run)
