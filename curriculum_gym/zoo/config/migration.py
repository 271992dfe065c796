"""Bring the settings of a run that release 0.1 stored up to date."""

from collections.abc import Mapping
from typing import Any

from curriculum_gym.zoo.config.preset import Preset

_WIDEN = "widen_spaces"


def migrated(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """A run's config, with the settings under which its models act as they were trained to.

    Release 0.1 widened no space, and an outer wrapper such as ``RescaleAction`` goes by its bounds.
    """
    match config:
        case {
            "versions": {"curriculum-gym": "0.1.0"},
            "env": {"wrappers": [_, *_], "wrapper": {"attributes": _} as wrapper} as env,
        }:
            return {**config, "env": {**env, "wrapper": {_WIDEN: False, **wrapper}}}
    return config


def with_spaces_of(run: Preset, preset: Preset) -> Preset:
    """The preset for going on with the models of ``run``, which may need the env's own spaces."""
    if run.env.wrapper.get(_WIDEN, True) or "attributes" not in preset.env.wrapper:
        return preset
    env = preset.env.model_copy(update={"wrapper": {_WIDEN: False, **preset.env.wrapper}})
    return preset.model_copy(update={"env": env})
