"""Measure friction at a task by training a preset's agent there."""

import math
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing
from os import PathLike
from typing import Any

import numpy as np

from curriculum_gym.errors import check_count
from curriculum_gym.geometry.friction import MIN_SAMPLES, FrictionEstimate, estimate_friction
from curriculum_gym.studies.geodesics.pilots import force_columns, weighted_parameters
from curriculum_gym.teachers.specs import as_curricula
from curriculum_gym.zoo.building.env_building import make_env
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.config.preset_files import load_preset


class PresetPilot:
    """A pilot that trains a preset's agent, without the preset's curricula on the task's weights.

    β is one over the agent's temperature at the end, or 1 if it has none.

    Args:
        preset: A shipped preset's name, a YAML file, or a loaded preset.
        steps: Timesteps of training at each task.
        samples: Timesteps to measure over afterwards, with the policy fixed and still stochastic.
    """

    def __init__(
        self, preset: Preset | str | PathLike[str], steps: int = 20_000, samples: int = 10_000
    ) -> None:
        self.preset = preset if isinstance(preset, Preset) else load_preset(preset)
        self.steps = check_count("The pilots' steps", steps, low=0)
        self.samples = check_count("The pilots' samples", samples, low=MIN_SAMPLES)
        with closing(make_env(self.preset.env)) as env:
            self.parameters = weighted_parameters(env)
        decisive = self.preset.model_dump(mode="json", include={"env", "algorithm", "seed"})
        self.settings = {**decisive, "steps": self.steps, "samples": self.samples}

    def other_curricula(self, names: Collection[str]) -> list[Any]:
        """The descriptions of the preset's curricula that move none of ``names``."""
        specs = self.preset.curriculum or []
        return [
            spec
            for spec in (specs if isinstance(specs, list) else [specs])
            if all(set(one.names).isdisjoint(names) for one in as_curricula(spec))
        ]

    def __call__(self, task: Mapping[str, float]) -> FrictionEstimate:
        import torch as th
        from stable_baselines3.common.logger import Logger

        from curriculum_gym.callbacks.temperature import read_temperature
        from curriculum_gym.zoo.building import agent_building

        columns = force_columns(self.parameters, task)
        settings = self.preset.env.model_copy(update={"task": self.preset.env.task | dict(task)})
        changes = {"env": settings, "curriculum": self.other_curricula(task)}
        preset = self.preset.model_copy(update=changes)
        with ExitStack() as stack:
            # As in `train`: a seed gives the same run only with the same number of threads.
            stack.callback(th.set_num_threads, th.get_num_threads())
            th.set_num_threads(1)
            env = stack.enter_context(closing(agent_building.make_training_env(preset)))
            model = agent_building.make_model(preset, env)
            model.set_logger(Logger(None, []))
            if self.steps:
                model.learn(self.steps, agent_building.make_callbacks(preset))
            if normalizer := model.get_vec_normalize_env():
                normalizer.training = False
            forces = _roll_out(model, math.ceil(self.samples / env.num_envs))
        return estimate_friction(forces[..., columns], 1 / (read_temperature(model) or 1.0))


def _roll_out(model: Any, steps: int) -> np.ndarray:
    """The forces ``[T, N, K]`` under an SB3 agent's stochastic policy."""
    from curriculum_gym.callbacks.acting import Actor

    env = model.get_env()
    actor = Actor(model, env, deterministic=False)
    observations, starts = env.reset(), np.ones(env.num_envs, dtype=bool)
    forces = []
    for _ in range(steps):
        observations, _, starts, infos = env.step(actor(observations, starts))
        forces.append([info["forces"] for info in infos])
    return np.array(forces)
