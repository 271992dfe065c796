"""Weights on the terms of an env's reward."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from curriculum_gym.core.parameters import Parameter, Task, declare
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.wrappers.adapters import Adapter, Env, as_function

REST = "rest"
BOUNDS = {"low": 0.0, "high": 10.0}


class Transition(NamedTuple):
    """One step, as a reward term's function sees it. ``reward`` is the env's own."""

    observation: Any
    action: Any
    next_observation: Any
    reward: float
    info: dict[str, Any]


Term = str | Callable[[Transition], float]


def _reported(*names: str) -> dict[str, Any]:
    return {name: f"reward_{name}" for name in names}


# The terms in a v5 env's info are already signed and weighted.
MUJOCO_TERMS: dict[str, dict[str, Any]] = {
    "AntEnv": _reported("forward", "survive", "ctrl", "contact"),
    "HalfCheetahEnv": _reported("forward", "ctrl"),
    "HopperEnv": _reported("forward", "survive", "ctrl"),
    "HumanoidEnv": _reported("forward", "survive", "ctrl", "contact"),
    "HumanoidStandupEnv": _reported("linup", "quadctrl", "impact") | {"survive": REST},
    "InvertedDoublePendulumEnv": _reported("survive")
    | {"distance": "distance_penalty", "velocity": "velocity_penalty"},
    "InvertedPendulumEnv": _reported("survive"),
    "PusherEnv": _reported("dist", "ctrl", "near"),
    "ReacherEnv": _reported("dist", "ctrl"),
    "SwimmerEnv": _reported("forward", "ctrl"),
    "Walker2dEnv": _reported("forward", "survive", "ctrl"),
}


class RewardWeights(Adapter):
    """Computes r = Σ weight × term, where the default weights give the env's own reward."""

    def __init__(self, env: Env, specs: bool | Mapping[str, Any]) -> None:
        specs = _known_terms(env) if specs is True else specs
        if not isinstance(specs, Mapping):
            raise CurriculumError(
                "reward_weights maps names to info keys or functions, like "
                f"{{'speed': 'reward_forward'}}, or is True for a MuJoCo v5 env, not {specs!r}."
            )
        declared = [_declare(name, spec) for name, spec in specs.items()]
        self.parameters = tuple(parameter for parameter, _ in declared)
        self._terms = [term for _, term in declared]
        self._defaults = np.array([parameter.default for parameter in self.parameters])
        self._changes = np.zeros(len(declared))
        rests = [index for index, term in enumerate(self._terms) if term == REST]
        if len(rests) > 1 or (rests and self._defaults[rests[0]] == 0):
            raise CurriculumError(f"Only one term can be {REST!r}, and its default cannot be 0.")
        self._rest = rests[0] if rests else None

    def apply(self, task: Task) -> None:
        self._changes = np.array([*self._own(task).values()]) - self._defaults

    def weigh(self, step: Transition) -> tuple[float, np.ndarray]:
        """The weighted reward and its terms."""
        is_vector = np.size(step.reward) > 1 if hasattr(step.reward, "__len__") else False
        if not is_vector:
            step = step._replace(reward=float(np.asarray(step.reward).item()))
        forces = np.array([_read(term, step) for term in self._terms])
        if is_vector:
            if self._rest is not None:
                raise CurriculumError(
                    f"A vector reward has no {REST!r}. Give each part a function."
                )
            return float((self._defaults + self._changes) @ forces), forces
        gap = step.reward - float(self._defaults @ forces)
        if self._rest is not None:
            forces[self._rest] = gap / self._defaults[self._rest]
        elif abs(gap) > 1e-6 and abs(gap) > 1e-5 * float(np.abs(self._defaults * forces).sum()):
            terms = ", ".join(
                f"{parameter.name} = {parameter.default:g} × {force:.6g}"
                for parameter, force in zip(self.parameters, forces, strict=True)
            )
            raise CurriculumError(
                f"The env's reward is {step.reward:.6g}, but its terms ({terms}) add up to "
                f"{step.reward - gap:.6g}. Check their signs, give a term that the env lacks a "
                f"default of 0, or name what is left over: {{'other': {REST!r}}}."
            )
        return step.reward + float(self._changes @ forces), forces

    def in_hindsight(self, compute_reward: Callable[..., Any]) -> Callable[..., Any]:
        """A goal env's ``compute_reward``, weighted as the steps' rewards are."""
        old, new = self._defaults, self._defaults + self._changes
        factor = float(new @ old / (old @ old or 1.0))
        if not np.allclose(new, factor * old):
            raise CurriculumError(
                "The env's compute_reward gives a hindsight reward as one number, so weights that "
                "differ between its terms cannot reach it. Declare one weight, as "
                f"{{'goal': {REST!r}}}, or weigh the terms inside compute_reward."
            )
        return lambda *given, **named: factor * compute_reward(*given, **named)


def _known_terms(env: Env) -> dict[str, Any]:
    for kind in type(env.unwrapped).__mro__:
        if kind.__module__.endswith("_v5") and kind.__name__ in MUJOCO_TERMS:
            return MUJOCO_TERMS[kind.__name__]
    raise CurriculumError(
        f"reward_weights=True knows Gymnasium's MuJoCo v5 envs, and {env.unwrapped} is not one. "
        "Name the terms, like reward_weights={'speed': 'info_key'}."
    )


def _declare(name: str, spec: Any) -> tuple[Parameter, Term]:
    fields = dict(spec) if isinstance(spec, Mapping) else {"term": spec}
    term = fields.pop("term", None)
    if "function" in fields:
        term = as_function(f"The function of {name}", fields.pop("function"))
    if not isinstance(term, str) and not callable(term):
        raise CurriculumError(
            f"The reward weight {name} needs a term: an info key, a function of the step, or "
            f"{{'term': ..., 'low': ..., 'high': ..., 'default': ...}}, not {spec!r}."
        )
    return declare(name, {**BOUNDS, "default": 1.0, **fields, "kind": "reward"}), term


def _read(term: Term, step: Transition) -> float:
    if not isinstance(term, str):
        return np.asarray(term(step), dtype=float).item()
    if term == REST:
        return 0.0
    if term not in step.info:
        known = [key for key, value in step.info.items() if isinstance(value, numbers.Real)]
        raise unknown("info key", term, known)
    return float(step.info[term])
