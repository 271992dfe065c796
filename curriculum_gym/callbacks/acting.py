"""Let an agent act in evaluation envs as it does in training, and leave it as it was."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.distributions import StateDependentNoiseDistribution
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.td3.policies import TD3Policy

from curriculum_gym.errors import CurriculumError, CurriculumWarning


def check_finite_weights(model: BaseAlgorithm) -> None:
    """Refuse an agent whose training has diverged. Some go on acting with NaN weights."""
    for name, weights in model.policy.state_dict().items():
        if weights.is_floating_point() and not weights.isfinite().all():
            raise CurriculumError(
                f"Training has diverged: by step {model.num_timesteps:,} the policy's {name} "
                "holds NaN or infinity. Check that the env's observations and rewards are "
                "finite, or lower the learning rate."
            )


def takes_masks(model: Any) -> bool:
    """Whether the agent can act under an env's ``action_masks``."""
    return "action_masks" in inspect.signature(model.predict).parameters


class Actor:
    """Chooses the actions of one episode in each of the envs. Each has its own random draws."""

    def __init__(self, model: Any, env: VecEnv, deterministic: bool, masking: bool = True) -> None:
        self._model, self._env, self._deterministic = model, env, deterministic
        self._takes_masks = masking and takes_masks(model) and env.has_attr("action_masks")
        self._state, self._step = None, 0

    def __call__(self, observations: Any, starts: np.ndarray) -> np.ndarray:
        model, count = self._model, self._env.num_envs
        if model.use_sde and not self._deterministic:
            every = model.sde_sample_freq
            if self._step == 0 or (every > 0 and self._step % every == 0):
                model.policy.reset_noise(count)
        self._step += 1
        masks = {}
        if self._takes_masks:
            masks["action_masks"] = np.stack(self._env.env_method("action_masks"))
        # DQN's own predict tosses one coin for all the envs.
        tosses_coin = hasattr(model, "exploration_rate")
        actions, self._state = model.predict(
            observations, self._state, starts, self._deterministic or tosses_coin, **masks
        )
        if tosses_coin and not self._deterministic:
            for index in np.flatnonzero(np.random.rand(count) < model.exploration_rate):
                actions[index] = model.action_space.sample()
        return actions


@contextmanager
def keeping_noise(model: BaseAlgorithm, deterministic: bool) -> Iterator[None]:
    """Put back the noise that gSDE has drawn for the training rollout under way."""
    if not deterministic and isinstance(model.policy, TD3Policy):
        warnings.warn(
            f"{type(model).__name__}'s policy is deterministic, so deterministic=False changes "
            "nothing in its evaluation.",
            CurriculumWarning,
            stacklevel=4,
        )
    noise = getattr(getattr(model.policy, "actor", model.policy), "action_dist", None)
    with ExitStack() as stack:
        if isinstance(noise, StateDependentNoiseDistribution):
            stack.callback(vars(noise).update, dict(vars(noise)))
        yield
