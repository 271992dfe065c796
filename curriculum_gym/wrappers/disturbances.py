"""Delay, noise and pushes, which a wrapper can add to an env that knows nothing of them."""

import copy
import dataclasses
from collections import deque
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from curriculum_gym.core.parameters import Parameter, Task, declare
from curriculum_gym.errors import CurriculumError, unknown
from curriculum_gym.wrappers.adapters import Adapter, Env, check_mapping, level_stacks
from curriculum_gym.wrappers.mujoco_model import is_mujoco, object_names

DISTURBANCES = ("action_delay", "action_noise", "observation_noise", "push")
_PUSH_SECONDS, _LONGEST_PAUSE = 0.1, 0.8
# Hindsight rewards are computed from these, so they stay exact.
_GOALS = ("achieved_goal", "desired_goal")
# Sets the disturbances' generator apart from the env's own, which has the same seed.
_STREAM = 0xD157


class Disturbances(Adapter):
    """Declares the disturbances, and keeps their sizes for a `Disturbed` layer."""

    def __init__(self, env: Env, specs: Mapping[str, Any]) -> None:
        self.parameters = tuple(
            _declare(env, name, spec) for name, spec in check_mapping("disturbances", specs).items()
        )
        self.sizes: Task = {}

    def apply(self, task: Task) -> None:
        self.sizes = self._own(task)


class Disturbed(gym.Wrapper[Any, Any, Any, Any]):
    """Disturbs an env by the sizes that its adapter holds at each reset."""

    def __init__(self, env: Env, adapter: Disturbances) -> None:
        super().__init__(env)
        self._adapter = adapter
        self._actions = copy.deepcopy(env.action_space)  # The agent samples from the env's own.
        self._rng = np.random.default_rng()
        self._noise = self._action_noise = self._delay = 0.0
        self._waiting: deque[Any] = deque()
        self._pushes: list[_Push] = []

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        # The CurriculumWrapper's own entry in the spec builds this layer again.
        return self.env.spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng([_STREAM, seed])
            self._actions.seed(int(self._rng.integers(2**31)))
        observation, info = self.env.reset(seed=seed, options=options)
        sizes, base = self._adapter.sizes, self.env.unwrapped
        self._noise = sizes.get("observation_noise", 0)
        self._action_noise = sizes.get("action_noise", 0)
        self._delay = sizes.get("action_delay", 0)
        self._waiting.clear()
        self._pushes = [
            _Push(base, name, size)
            for name, size in sizes.items()
            if size and name.startswith("push")
        ]
        return self._observe(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._delay:
            if not self._waiting:
                self._waiting.extend([self._idle_action(action)] * int(self._delay))
            self._waiting.append(copy.deepcopy(action))
            action = self._waiting.popleft()
        if self._action_noise and isinstance(self._actions, spaces.Box):
            action = _add_noise(self._actions, action, self._action_noise, self._rng)
        elif self._action_noise and self._rng.random() < self._action_noise:
            action = self._actions.sample()
        if self._pushes:
            observation, *rest = self._step_pushed(action)
        else:
            observation, *rest = self.env.step(action)
        return self._observe(observation), *rest

    def _idle_action(self, first: Any) -> Any:
        """What the env does until the first action arrives. Only a box has a neutral one."""
        space = self._actions
        if isinstance(space, spaces.Box):
            return np.clip(np.zeros(space.shape, space.dtype), space.low, space.high)
        return copy.deepcopy(first)

    def _step_pushed(self, action: Any) -> Any:
        data = self.env.unwrapped.data  # type: ignore[attr-defined]
        forces = [(push.body, push.force(data.time, self._rng)) for push in self._pushes]
        for body, force in forces:
            data.xfrc_applied[body, :2] += force
        pushed = data.xfrc_applied.copy()
        result = self.env.step(action)
        for body, force in forces:
            if np.array_equal(data.xfrc_applied[body], pushed[body]):  # Else the env has set it.
                data.xfrc_applied[body, :2] -= force
                pushed[body, :2] -= force
        return result

    def _observe(self, observation: Any) -> Any:
        if not self._noise:
            return observation
        return _add_noise(self.observation_space, observation, self._noise, self._rng)


class _Push:
    """Horizontal shoves on one body, in random directions along which it can move."""

    def __init__(self, env: Any, name: str, size: float) -> None:
        self.body, self._axes = _pushed_body(env.model, name)
        self._size = size
        self._force, self._until = np.zeros(2), -np.inf

    def force(self, time: float, rng: np.random.Generator) -> Any:
        """The force at this simulated time."""
        if time >= self._until - 1e-9:
            if self._force.any():
                self._force, self._until = np.zeros(2), time + rng.uniform(0, _LONGEST_PAUSE)
            else:
                direction = rng.normal(size=2) * self._axes
                self._force = self._size * direction / np.linalg.norm(direction)
                self._until = time + _PUSH_SECONDS
        return self._force


def _pushed_body(model: Any, name: str) -> tuple[int, Any]:
    """The body that ``push`` or ``push.NAME`` means, and whether it can move along x and y."""
    import mujoco

    names, wanted = object_names(model, "body"), name.partition(".")[2]
    if wanted and wanted not in names:
        raise unknown(f"body in {name}:", wanted, names[1:])
    body = names.index(wanted) if wanted else int(np.argmax(model.body_dofnum > 0))
    data, jacobian = mujoco.MjData(model), np.zeros((3, model.nv))
    mujoco.mj_integratePos(model, data.qpos, np.random.default_rng(0).normal(size=model.nv), 0.3)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_jacBodyCom(model, data, jacobian, None, body)
    axes = np.abs(jacobian[:2]).max(axis=1, initial=0) > 1e-9
    if not axes.any():
        raise CurriculumError(
            f"A horizontal push cannot move the body {names[body]}. Name another, as push.NAME."
        )
    return body, axes


def _add_noise(space: Any, value: Any, size: float, rng: np.random.Generator) -> Any:
    """Gaussian noise on each box in ``value``, which stays in its space."""
    if isinstance(space, spaces.Dict):
        return {
            key: one if key in _GOALS else _add_noise(space.get(key), one, size, rng)
            for key, one in value.items()
        }
    if isinstance(space, spaces.Tuple):
        return tuple(_add_noise(*pair, size, rng) for pair in zip(space, value, strict=True))
    if not isinstance(space, spaces.Box):
        return value
    noisy = value + rng.normal(0, size, space.shape)
    noisy = noisy if space.low.dtype.kind == "f" else np.rint(noisy)
    return np.clip(noisy, space.low, space.high).astype(space.dtype)


def _has_box(space: Any) -> bool:
    if isinstance(space, spaces.Dict):
        return any(_has_box(one) for key, one in space.items() if key not in _GOALS)
    is_tuple = isinstance(space, spaces.Tuple)
    return any(map(_has_box, space)) if is_tuple else isinstance(space, spaces.Box)


def _declare(env: Env, name: str, spec: Any) -> Parameter:
    is_push = name.partition(".")[0] == "push"
    if name not in DISTURBANCES and not is_push:
        raise unknown("disturbance", name, DISTURBANCES)
    parameter = declare(name, spec, 0)
    if name == "action_delay":  # It counts steps, whatever the spec says.
        parameter = dataclasses.replace(parameter, integer=True)
    if parameter.low < 0 or parameter.choices:
        raise CurriculumError(f"{name} is a size, so it needs bounds of 0 or more, like (0, 3).")
    is_chance = name == "action_noise" and not isinstance(env.action_space, spaces.Box)
    if is_chance and parameter.high > 1:
        raise CurriculumError(
            f"With the actions {env.action_space}, action_noise is the chance of a random action. "
            "Give bounds within (0, 1)."
        )
    if name == "observation_noise" and not _has_box(env.observation_space):
        raise CurriculumError(
            f"observation_noise is added to a Box, and {env.observation_space} has none. Leave it "
            "out, or use action_noise."
        )
    for *_, base in level_stacks(env) if is_push else ():
        if not is_mujoco(base):
            raise CurriculumError(
                f"{name} needs a MuJoCo env, and {type(base).__name__} is not one. Use "
                "action_noise."
            )
        _pushed_body(base.model, name)
    return parameter
