"""Measure friction where there is no model, by short training runs at chosen tasks."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from curriculum_gym.core.parameters import Parameter, Task, check_task, weight_names
from curriculum_gym.errors import CurriculumError, check_count, check_positive, located
from curriculum_gym.geometry.friction import MIN_SAMPLES, FrictionEstimate, estimate_friction
from curriculum_gym.geometry.measured import MeasuredMetric
from curriculum_gym.geometry.space import Bounds, check_bounds, describe, task_vector
from curriculum_gym.studies.geodesics.q_learning import SoftQLearner
from curriculum_gym.wrappers.probe import takes_tasks

MAX_PILOTS = 2000


class Pilot(Protocol):
    """Trains a fresh agent on one task, and measures friction under the policy that it ends with.

    Attributes:
        parameters: The env's parameters.
        settings: Plain JSON data that decides the result, apart from the task.
    """

    parameters: Sequence[Parameter]
    settings: dict[str, Any]

    def __call__(self, task: Mapping[str, float]) -> FrictionEstimate:
        """The friction of the weights that ``task`` names, in its order."""


def lattice(bounds: Bounds, levels: int = 3) -> list[Task]:
    """Every combination of ``levels`` evenly spaced values of each parameter.

    >>> lattice({"a": (0, 1), "b": (5, 5)}, levels=2)
    [{'a': 0.0, 'b': 5.0}, {'a': 1.0, 'b': 5.0}]
    """
    levels = check_count("The number of levels", levels, low=2)
    lows, highs = check_bounds(bounds, list(bounds))
    if (count := levels ** int((highs > lows).sum())) > MAX_PILOTS:
        raise CurriculumError(f"That makes {count:,} pilot runs. Use fewer levels or parameters.")
    axes = [np.unique(axis).tolist() for axis in np.linspace(lows, highs, levels).T]
    return [dict(zip(bounds, values, strict=True)) for values in itertools.product(*axes)]


def run_pilots(
    pilot: Pilot,
    tasks: Sequence[Mapping[str, float]],
    file: str | PathLike[str] | None = None,
    report: Callable[[Task, FrictionEstimate], object] | None = None,
) -> MeasuredMetric:
    """Run ``pilot`` at each task, and interpolate.

    Args:
        pilot: The zoo's `PresetPilot`, a `TabularPilot` or your own.
        tasks: Values for the reward weights to plan over.
        file: Saved after every run. Runs that it already holds are kept, and not repeated.
        report: Called with each task and its estimate.
    """
    if not tasks:
        raise CurriculumError("Pilot runs need tasks. Give some, for example with lattice(bounds).")
    names = list(check_task(pilot.parameters, tasks[0]))
    force_columns(pilot.parameters, names)
    wanted = [tuple(task_vector(check_task(pilot.parameters, task), names)) for task in tasks]
    measured = {}
    if file is not None and Path(file).exists():
        metric = MeasuredMetric.load(file)
        if metric.settings != pilot.settings or list(metric.names) != names:
            raise CurriculumError(
                f"{file} holds pilot runs with other settings or parameters. Save these ones "
                "somewhere else."
            )
        saved = (tuple(task.values()) for task in metric.tasks)
        measured = dict(zip(saved, metric.estimates, strict=True))
    for values in dict.fromkeys(wanted):
        task = dict(zip(names, map(float, values), strict=True))
        if values not in measured:
            with located(f"The pilot run at {describe(task)}"):
                measured[values] = pilot(task)
            so_far = [dict(zip(names, row, strict=True)) for row in measured]
            metric = MeasuredMetric(so_far, list(measured.values()), names, pilot.settings)
            if file is not None:
                metric.save(file)
        if report:
            report(task, measured[values])
    return metric


def force_columns(parameters: Sequence[Parameter], names: Collection[str]) -> list[int]:
    """Where each of ``names`` stands in ``info["forces"]``."""
    weights = weight_names(parameters)
    for name in names:
        if name not in weights:
            raise CurriculumError(
                f"{name} is not a reward weight, so it has no force and no friction. Plan over "
                f"reward weights ({', '.join(weights) or 'this env has none'})."
            )
    return [weights.index(name) for name in names]


class TabularPilot:
    """A pilot that trains a `SoftQLearner`, for envs with discrete observations and actions.

    Args:
        env: An env under `CurriculumWrapper`.
        temperature: α = 1/β.
        steps: Steps of learning at each task.
        samples: Steps to measure over afterwards, with the policy fixed.
        seed: Seeds each run.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        temperature: float,
        steps: int = 50_000,
        samples: int = 50_000,
        seed: int = 0,
    ) -> None:
        self.env, self.parameters = env, weighted_parameters(env)
        self.settings: dict[str, Any] = {
            "env": str(env),
            "temperature": check_positive("temperature", temperature),
            "steps": check_count("steps", steps),
            "samples": check_count("samples", samples, low=MIN_SAMPLES),
            "seed": check_count("seed", seed, low=0),
        }

    def __call__(self, task: Mapping[str, float]) -> FrictionEstimate:
        columns = force_columns(self.parameters, task)
        self.env.get_wrapper_attr("set_task")(task)
        # From scratch, a slow reward rate would inflate the actions tried first, and lock them in.
        learner = SoftQLearner(
            self.env, self.settings["temperature"], rate_step_size=0.01, seed=self.settings["seed"]
        )
        learner.learn(self.settings["steps"])
        forces = learner.roll_out(self.settings["samples"])
        return estimate_friction(forces[:, columns], 1 / learner.temperature)


def weighted_parameters(env: gym.Env[Any, Any]) -> Sequence[Parameter]:
    if not takes_tasks(env):
        raise CurriculumError(
            "The env has no reward weights to plan over. Declare some with CurriculumWrapper's "
            "reward_weights (in a preset, under env.wrapper)."
        )
    return env.get_wrapper_attr("get_parameters")()
