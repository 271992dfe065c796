"""Find out whether a knob acts, by rolling the env out from the same seeds with the knob moved."""

import copy
import ctypes
import itertools
import math
import random
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout, suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.building.env_building import building, make_env
from curriculum_gym.zoo.config.preset import EnvSettings
from curriculum_gym.zoo.knobs.candidates import Knob, declared_parameters, find_knobs, held_at

# A slow env takes fewer steps, so that all its knobs are tried in seconds.
_STEPS, _FEWEST_STEPS, _CPU_SECONDS = 600, 4, 0.12
# An action that is held for a while takes the env further than noise does.
_NEW_ACTION = 0.15
_PATIENCE_SECONDS = 3.0
_ENDLESS_STEPS = 10_000


class Trials:
    """Seeded rollouts of random actions, each set against that of the env as it comes.

    Args:
        settings: The env as it comes.
        effort: Multiplies the length of a rollout.

    Attributes:
        declared: The parameters that it has already.
        knobs: The ways in for each name. What the rollout changed is state, and is left out.
        is_slow: Whether time allowed only a very short rollout.
        is_seeded: Whether the seeds give the same rollout twice. If not, only the steps that
            came out the same are compared.
    """

    def __init__(self, settings: EnvSettings, effort: int = 1) -> None:
        self.settings, self._effort = settings, effort
        self._switched: dict[str, Trials] = {}
        with _isolated(), closing(make_env(settings)) as env, building("env"):
            self.declared = declared_parameters(env)
            began, deadline = time.monotonic(), time.process_time() + effort * _CPU_SECONDS
            fresh, first = find_knobs(env), []
            for step in itertools.islice(_steps(env), effort * _STEPS):
                first.append(step)
                if len(first) > _FEWEST_STEPS and time.process_time() > deadline:
                    break
            used = find_knobs(env)
        self.knobs = {name: ways for name, ways in fresh.items() if ways == used.get(name)}
        self._seconds = _PATIENCE_SECONDS + 20 * (time.monotonic() - began)
        self._reference = first[: _agreement(settings, first)]
        self.is_slow = len(first) < effort * _STEPS // 10
        self.is_seeded = len(self._reference) == len(first)

    def effect(
        self, ways: Sequence[Knob], values: Sequence[Any], most: float = math.inf
    ) -> tuple[Knob, bool]:
        """The first way in by which one of ``values`` has an effect, and whether there is one.

        Values that the env refuses are passed over, and ``most`` others are tried by each way. If
        it takes none, that is an error.
        """
        taken, refusals = list[Knob](), []
        for knob, value in itertools.product(ways, values):
            if taken.count(knob) >= most:
                continue
            try:
                if self.acts(knob, value):
                    return knob, True
                taken.append(knob)
            except CurriculumError as error:
                refusals.append(error)
        if not taken:
            raise refusals[0]
        return taken[0], False

    def switch_for(self, ways: Sequence[Knob], values: Sequence[Any]) -> Knob | None:
        """The constructor's flag that is off, and under which one of ``values`` has an effect."""
        for flag in itertools.chain.from_iterable(self.knobs.values()):
            if flag.kind == "kwargs" and flag.value is False and flag.name != ways[0].name:
                with suppress(CurriculumError):
                    if self.switched_on(flag).effect(ways, values)[1]:
                        return flag
        return None

    def switched_on(self, flag: Knob) -> "Trials":
        """Trials of the env with this constructor argument set to True."""
        if flag.name not in self._switched:
            self.acts(flag, True, steps=1)  # A flag that changes the spaces makes another env.
            kwargs = self.settings.kwargs | {flag.name: True}
            settings = self.settings.model_copy(update={"kwargs": kwargs})
            self._switched[flag.name] = Trials(settings, self._effort)
        return self._switched[flag.name]

    def acts(self, knob: Knob, value: Any, steps: int | None = None) -> bool:
        """Whether ``value`` changes the rollout. Whatever goes wrong is a `CurriculumError`."""
        reference = self._reference[:steps]
        try:
            with _time_limit(self._seconds):
                return _agreement(held_at(self.settings, knob, value), reference) < len(reference)
        except Exception as error:
            reason = re.sub(r"^env\.\w+: | Check this key\.$", "", str(error)).rstrip(". ")
            raise CurriculumError(
                f"The env fails at {knob.name}={value}: {reason or type(error).__name__}."
            ) from None


def is_endless(env: gym.Env[Any, Any]) -> bool:
    """Whether the env has no time limit, and an agent that repeats one action is never stopped."""
    if (env.spec and env.spec.max_episode_steps) or env.has_wrapper_attr("action_masks"):
        return False
    deadline = time.process_time() + _PATIENCE_SECONDS / 2
    with _isolated(), building("env"):
        env.action_space.seed(0)
        for seed in range(4):
            env.reset(seed=seed)
            action = env.action_space.sample()
            for _ in range(_ENDLESS_STEPS):
                if time.process_time() > deadline:
                    return False
                if any(env.step(action)[2:4]):
                    break
            else:
                return True
    return False


def _agreement(settings: EnvSettings, reference: Sequence[Any]) -> int:
    """The number of steps for which a new env repeats the ``reference`` rollout."""
    with _isolated(), closing(make_env(settings)) as env:
        pairs = zip(reference, _steps(env), strict=False)
        same = (data_equivalence(one, other, exact=True) for one, other in pairs)
        return sum(itertools.takewhile(bool, same))


def _steps(env: gym.Env[Any, Any]) -> Iterator[Any]:
    """What an agent would be told, at each reset and step of endless episodes."""
    space, rng = copy.deepcopy(env.action_space), np.random.default_rng(0)
    space.seed(0)
    is_masked = isinstance(space, gym.spaces.Discrete) and env.has_wrapper_attr("action_masks")
    for seed in itertools.count():
        yield copy.deepcopy(env.reset(seed=seed)[0])
        action, is_over = space.sample(), False
        while not is_over:
            if is_masked:
                action = space.sample(np.array(env.get_wrapper_attr("action_masks")(), np.int8))
            elif rng.random() < _NEW_ACTION:
                action = space.sample()
            observation, reward, terminated, truncated, info = env.step(copy.deepcopy(action))
            is_over = terminated or truncated
            flags = bool(terminated), bool(truncated), bool(info.get("is_success"))
            yield copy.deepcopy(observation), np.array(reward, float), flags


@contextmanager
def _isolated() -> Iterator[None]:
    """Seed the global generators, which some envs draw from, and keep the env's chatter aside."""
    states = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class _Stuck(Exception):
    def __str__(self) -> str:
        return "it does not return"


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Stop an env that looks for ever for a free cell in a room that we made too small."""
    # Unlike a signal, this works on Windows and in any thread.
    thread = ctypes.c_ulong(threading.get_ident())
    stop = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(seconds, stop, [thread, ctypes.py_object(_Stuck)])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
