"""The tutorial's files and commands do what its text says."""

import json
import re
import shlex
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from curriculum_gym.zoo.cli import main
from curriculum_gym.zoo.commands.env_presets import env_preset

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for text, name in re.findall(r"^```\w+\n(# (\S+)\n.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield tmp_path
    sys.modules.pop("lock", None)
    gym.registry.pop("Lock-v0", None)


COMMANDS = [*map(shlex.split, re.findall(r"^curriculum-gym (.*)", PAGE, re.MULTILINE))]


def run(command):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(command)


def test_the_lock_has_its_knob_and_the_commands_make_a_preset_for_it(folder, capsys):
    run(COMMANDS[0])
    table = [line.rstrip() for line in capsys.readouterr().out.splitlines()[:2]]
    assert "\n".join(table) in PAGE
    for _, env, _, knob, _, target, *_ in COMMANDS[1:3]:
        preset = env_preset(env, [knob], [target], {})
        assert preset.env.wrapper == {"attributes": {"length": [1, 8]}}
        assert preset.curriculum == {"type": "Pathfinder", "target": {"length": 8}}


def test_the_lock_stalls_and_is_cured(folder):
    stall, cure = COMMANDS[3:]
    run([*stall, "--steps", "8000"])
    run(cure)
    stuck, cured = (
        json.loads((folder / "runs" / name / "summary.json").read_text())
        for name in ("stuck", "cured")
    )
    assert (stuck["eval_success"], cured["eval_success"], cured["reached_target"]) == (0, 1, True)
    assert stuck["obstacle"] in " ".join(PAGE.split())
