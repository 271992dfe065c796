"""Envs that play one episode each, side by side, and each on a task of its own."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from curriculum_gym.agents.meta.spaces import action_layout, encode, observation_layout
from curriculum_gym.core.parameters import Parameter, Task
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.probe import takes_tasks
from curriculum_gym.wrappers.vector_infos import one_info

Array = NDArray[Any]
Env = gym.Env[Any, Any]
Source = Env | str | Callable[[int], Any]
# The encoded observations, the rewards, who has ended, and info(env, *keys that will be read).
Step = tuple[Array, Array, Array, Callable[..., dict[str, Any]]]
_LARGEST_BATCH = 4096


class Separate:
    """Ordinary envs, stepped in turn. ``more(n)`` makes n others when they are first needed."""

    def __init__(self, first: Env, capacity: int = 1, more: Any = None) -> None:
        self.capacity, self._envs, self._more = capacity, [first], more
        self.observations = observation_layout(first.observation_space)
        self.actions = action_layout(first.action_space)

    def parameters(self) -> Sequence[Parameter]:
        return self._envs[0].get_wrapper_attr("get_parameters")()

    def reset(self, tasks: Sequence[Task], rng: np.random.Generator) -> Array:
        if len(tasks) > len(self._envs):
            self._envs += self._more(len(tasks) - len(self._envs))
            if len(set(map(id, self._envs))) < len(tasks):
                raise CurriculumError("The function must make n separate envs, and new ones.")
        seeds = rng.integers(2**31, size=len(tasks)).tolist()
        starts = [
            env.reset(seed=seed, options={"task": task} if task else None)[0]
            for env, task, seed in zip(self._envs, tasks, seeds, strict=False)
        ]
        self._inputs = np.vstack([encode(self.observations, start) for start in starts])
        return self._inputs

    def step(self, actions: Array, live: Array) -> Step:
        self._inputs = self._inputs.copy()
        rewards, ended, infos = np.zeros(len(live)), ~live, {}
        for index in np.flatnonzero(live).tolist():
            observation, rewards[index], *ends, infos[index] = self._envs[index].step(
                actions[index]
            )
            self._inputs[index], ended[index] = encode(self.observations, observation), any(ends)
        return self._inputs, rewards, ended, lambda index, *keys: infos[index]


class Batched:
    """Envs that step as one array. ``make(n)`` is called once for each size that is needed."""

    capacity = _LARGEST_BATCH

    def __init__(self, first: Any, make: Callable[[int], Any]) -> None:
        self._make, self._batches, self._batch = make, {first.num_envs: first}, first
        self.observations = observation_layout(first.single_observation_space)
        self.actions = action_layout(first.single_action_space)

    def parameters(self) -> Sequence[Parameter]:
        return self._batch.get_parameters()

    def reset(self, tasks: Sequence[Task], rng: np.random.Generator) -> Array:
        if len(tasks) not in self._batches:
            self._batches[len(tasks)] = self._make(len(tasks))
        self._batch = self._batches[len(tasks)]
        self._batch.pin_tasks(tasks)
        return encode(self.observations, self._batch.reset(seed=int(rng.integers(2**31)))[0])

    def step(self, actions: Array, live: Array) -> Step:
        observations, rewards, terminated, truncated, infos = self._batch.step(actions)
        ended = terminated | truncated

        def info(index: int, *keys: str) -> dict[str, Any]:
            return one_info(infos.get("final_info", infos) if ended[index] else infos, index, keys)

        return encode(self.observations, observations), rewards, ended, info


# Plays up to ``capacity`` episodes at a time. What it reports of an ended one means nothing.
Pool = Separate | Batched


def pool_of(source: Source, capacity: int) -> Pool:
    """Envs of one's own: copies of an env, those of an id, or what a function of n makes."""
    if isinstance(source, str):
        source = _made(source)
    if isinstance(source, gym.Env):
        source = _copier(source)
    make, first = source, _one_from(source)
    if isinstance(first, gym.vector.VectorEnv) and hasattr(first, "pin_tasks"):
        return Batched(first, make)
    if isinstance(first, list) and len(first) == 1 and isinstance(first[0], gym.Env):
        return Separate(_pinned(first[0]), capacity, lambda count: list(map(_pinned, make(count))))
    raise CurriculumError(
        "MAML runs many copies of an env. Give one Gymnasium env, its id, or a function of n that "
        f"returns a list of n envs or a batch like PointMassGateBatch(n), not {source!r:.80}."
    )


def _made(name: str) -> Env:
    try:
        return gym.make(name)
    except gym.error.Error as error:
        raise CurriculumError(f"{error} Give a registered id, or the env itself.") from None


def _copier(env: Env) -> Callable[[int], list[Env]]:
    try:
        template = copy.deepcopy(env)
    except Exception as error:
        raise CurriculumError(
            f"MAML runs copies of the env, and this one cannot be copied ({error}). Give a "
            "function of n that returns a list of n new envs."
        ) from None
    return lambda count: [copy.deepcopy(template) for _ in range(count)]


def _one_from(source: Any) -> Any:
    if not callable(source) or (isinstance(source, type) and issubclass(source, gym.Env)):
        return None
    try:
        inspect.signature(source).bind(1)
    except TypeError:
        return None
    return source(1)


def _pinned(env: Env) -> Env:
    if not takes_tasks(env):
        raise CurriculumError(
            "MAML needs an env with tasks. Wrap it, as in "
            "cg.CurriculumWrapper(env, attributes={'g': (1.0, 12.0)})."
        )
    env.get_wrapper_attr("pin_task")({})  # A teacher of its own would move it under our feet.
    return env
