import json

import pytest

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.knobs import trials
from curriculum_gym.zoo.knobs.presets import env_settings


def found(cli, arguments):
    return {knob.pop("name"): knob for knob in json.loads(cli("knobs --json", arguments).out)}


def test_each_kind_of_knob_is_found_with_its_value_and_effect(cli):
    knobs = found(cli, "Hill-v0")
    assert knobs["SLOPE"] == {"kind": "attributes", "value": 2.0, "effect": True}
    assert knobs["config.ice"] == {"kind": "attributes", "value": 0.5, "effect": True}
    assert knobs["config.colour"] == {"kind": "attributes", "value": 7.0, "effect": False}
    assert knobs["mass"] == {"kind": "kwargs", "value": 1.0, "effect": True}
    assert (knobs["wind"]["effect"], knobs["wind"]["needs"]) == (False, {"windy": True})
    assert not {"age", "config.screen_width"} & knobs.keys()
    assert found(cli, "Hill-v0 --set env.kwargs.windy=true")["wind"]["effect"] is True


def test_stock_envs_show_what_their_source_says(cli):
    acrobot = found(cli, "Acrobot-v1")
    assert acrobot["LINK_MASS_1"]["effect"] is True
    assert acrobot["LINK_LENGTH_2"]["effect"] is False  # It is only drawn.
    pole = found(cli, "InvertedPendulum-v5")
    assert pole["gravity"] == {"kind": "physics", "value": 1.0, "effect": True}


def test_an_env_that_ignores_its_seed_shows_no_false_effects(cli):
    output = cli("knobs Hill-v0 --json --set env.kwargs.unseeded=true")
    assert "does not repeat itself" in output.err
    assert not {knob["name"]: knob for knob in json.loads(output.out)}["config.colour"]["effect"]


def test_the_last_line_is_a_command_with_a_range_that_the_env_takes(cli):
    lines = cli("knobs Hill-v0").out.splitlines()
    assert lines[-1] == "curriculum-gym compare Hill-v0 --knob mass=0.5:1.5 --target mass=1.0"
    assert any("no effect seen without windy=True" in line for line in lines)


def test_an_env_that_hangs_at_a_value_is_stopped(monkeypatch):
    tried = trials.Trials(env_settings("Hill-v0", {}))
    monkeypatch.setattr(tried, "_seconds", 0.05)
    with pytest.raises(CurriculumError, match=r"SLOPE=99.0: it does not return"):
        tried.acts(tried.knobs["SLOPE"][0], 99.0)
