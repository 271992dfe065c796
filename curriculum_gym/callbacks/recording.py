"""What the callbacks share: reading SB3's steps, and asking its envs."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.atari_wrappers import ClipRewardEnv
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.core.raw_rewards import RawSteps, Totals
from curriculum_gym.core.recorder import Recorder, check_finite
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.probe import takes_tasks
from curriculum_gym.wrappers.raw_reward import RESCALERS, install

# SB3's console table cuts keys at 36 characters, and raises if two of them then look alike.
_LONGEST_PRINTED_NAME = 30


def env_parameters(env: VecEnv) -> tuple[Parameter, ...]:
    """The parameters of the first env, or none if it has no wrapper."""
    return tuple(env.env_method("get_parameters", indices=[0])[0]) if takes_tasks(env) else ()


def shared_parameters(env: VecEnv) -> tuple[Parameter, ...]:
    """The parameters that all the envs have, each within the bounds of all."""
    shared = {one.name: one for one in env_parameters(env)}
    for parameters in set(map(tuple, env.env_method("get_parameters"))) if shared else ():
        theirs = {one.name: one for one in parameters}
        shared = {
            name: _overlap(one, theirs[name]) for name, one in shared.items() if name in theirs
        }
    return tuple(shared.values())


def _overlap(one: Parameter, other: Parameter) -> Parameter:
    low, high = max(one.low, other.low), min(one.high, other.high)
    if low > high:
        raise CurriculumError(f"The envs' bounds of {one.name} do not overlap. Make them the same.")
    return dataclasses.replace(one, low=low, high=high, default=min(max(one.default, low), high))


def check_raw_rewards(env: VecEnv) -> None:
    """Have envs with no `CurriculumWrapper` report the rewards beneath their reward wrappers."""
    kinds = () if env.has_attr("raw_tally") else (*RESCALERS, ClipRewardEnv)
    if hiding := [kind.__name__ for kind in kinds if any(env.env_is_wrapped(kind))]:
        if not hasattr(env.unwrapped, "envs"):
            raise CurriculumError(
                f"{hiding[0]} hides the returns that episodes are judged by, in another process. "
                "Add a CurriculumWrapper, or use a DummyVecEnv."
            )
        for one in env.unwrapped.envs:
            install(one, None, has_forces=False)


def raw_steps(env: VecEnv) -> RawSteps:
    """A reader of ``env``'s raw rewards, from wherever its episodes stand now."""
    return RawSteps(
        env.get_attr("raw_tally") if env.has_attr("raw_tally") else [Totals()] * env.num_envs
    )


def shows_steps(model: object) -> bool:
    """Whether callbacks see each step's rewards and infos. Under ARS they do not."""
    return isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm)


def check_shows_steps(model: object) -> None:
    """Refuse an agent whose steps cannot be measured."""
    if not shows_steps(model):
        raise CurriculumError(
            f"{type(model).__name__} hides its steps from callbacks, so gates, samplers and "
            "friction cannot work with it. Use Constant or Stages alone, or another algorithm."
        )


def all_callbacks(callback: BaseCallback) -> list[BaseCallback]:
    """Every callback of the ``learn`` call that ``callback`` is part of, in order."""
    found = list(_walk(callback.locals.get("callback")))
    return found if callback in found else [*found, callback]


def _walk(callback: object) -> Iterator[BaseCallback]:
    if isinstance(callback, BaseCallback):
        yield callback
        for child in (*getattr(callback, "callbacks", ()), getattr(callback, "callback", None)):
            yield from _walk(child)


class RecordingCallback(BaseCallback):
    """The only code that reads the steps in SB3's ``locals``."""

    def __init__(self) -> None:
        super().__init__()
        self._recorder = Recorder(n_envs=1)
        self._logged: Mapping[str, float] = {}

    def on_training_start(self, locals_: dict[str, Any], globals_: dict[str, Any]) -> None:
        super().on_training_start(locals_, globals_)
        self._raw = raw_steps(self.training_env)

    def _record(self, with_forces: bool) -> np.ndarray:
        """Keep this step's raw rewards and forces, and return the rewards."""
        normalizer = self.model.get_vec_normalize_env()
        seen = normalizer.old_reward if normalizer else self.locals["rewards"]
        rewards, self._forces = self._raw.read(seen, self.locals["infos"], with_forces)
        if not math.isfinite(sum(rewards.tolist())):
            check_finite("reward", rewards[None])
        self._recorder.add_samples(rewards, self._forces)
        return rewards

    def _track_episodes(self, rewards: np.ndarray, agent_task: Mapping[str, float]) -> None:
        dones, infos = self.locals["dones"], self.locals["infos"]
        self._recorder.track_episodes(rewards, dones, infos, agent_task, self._forces)

    def _log(self, values: Mapping[str, Any]) -> None:
        self._logged = values
        for key, value in values.items():
            too_long = len(key.partition("/")[2]) > _LONGEST_PRINTED_NAME
            self.logger.record(key, value, exclude=("stdout", "log") if too_long else None)

    def keep_logged(self) -> None:
        """Record the latest values again after a dump, so that every row has them."""
        if self._logged and next(iter(self._logged)) not in self.logger.name_to_value:
            self._log(self._logged)
