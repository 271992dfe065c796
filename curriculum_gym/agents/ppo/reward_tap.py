"""Copy a rollout's raw rewards as they pass."""

from typing import Any

import numpy as np
from gymnasium.wrappers import NormalizeReward
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize

from curriculum_gym.callbacks.recording import raw_steps
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.probe import takes_tasks


class RewardTap(VecEnvWrapper):
    """The rollout buffer's rewards will not do: they are rescaled, and hold time-out bootstraps."""

    def __init__(self, venv: VecEnv, normalizer: VecNormalize | None) -> None:
        super().__init__(venv)
        # Any other reward wrapper treats all envs and episodes alike, and so is part of the env.
        if any(venv.env_is_wrapped(NormalizeReward)) and not takes_tasks(venv):
            raise CurriculumError(
                "NormalizeReward scales each env's rewards in its own way, so returns cannot be "
                "compared. Use VecNormalize in its place, or add a CurriculumWrapper."
            )
        self.rewards: list[np.ndarray] = []
        self._seen: list[np.ndarray] = []
        self._normalizer, self._steps = normalizer, raw_steps(venv)

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        result = _, seen, _, infos = self.venv.step_wait()
        paid = self._normalizer.old_reward if self._normalizer else seen
        self.rewards.append(self._steps.read(paid, infos)[0])
        self._seen.append(seen.astype(np.float64))
        return result

    def scale(self) -> float:
        """The size of the rewards that the agent saw, over that of the raw ones; 0 if unknown."""
        raw = np.abs(self.rewards).sum()
        return float(np.abs(self._seen).sum() / raw) if raw else 0.0
