"""GRPO: episodes are judged against others that began from the same task and seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from curriculum_gym.agents.ppo.advantages import episode_sums, group_advantages
from curriculum_gym.agents.ppo.stabilized import StabilizedPPO
from curriculum_gym.errors import CurriculumError, check_count
from curriculum_gym.wrappers.probe import takes_tasks


class GRPO(StabilizedPPO):
    """Group relative policy optimisation (arXiv 2402.03300), with no critic and no reference KL.

    Each ``group_size`` neighbouring envs play the same sequence of seeds, so their k-th episodes
    of a rollout form a group. Every step of an episode gets the advantage
    (R − group mean)/(group std + ε), where R is the raw, undiscounted return. A group that the end
    of the rollout cuts short is left out, unless it is the first: those share one horizon.

    Takes the arguments of `StabilizedPPO`; those about the critic have no effect.

    Args:
        group_size: Episodes in a group. The number of envs must be a multiple of it.
    """

    _uses_critic = False

    def __init__(
        self, policy: Any, env: Any, *args: Any, group_size: int = 8, **kwargs: Any
    ) -> None:
        self.group_size = check_count("group_size", group_size, 2)
        super().__init__(policy, env, *args, **{"normalize_advantage": False, **kwargs})
        if hasattr(self, "policy"):  # not while loading: a model may be loaded only to act
            self._check_groups()

    def _check_groups(self) -> None:
        if self.n_envs % self.group_size:
            raise CurriculumError(
                f"GRPO plays each group of {self.group_size} episodes side by side, but there are "
                f"{self.n_envs} envs. Make n_envs a multiple of group_size."
            )
        if self.env is not None and hasattr(self.env.unwrapped, "batch"):
            raise CurriculumError(
                "GRPO seeds each env on its own, which a batched env cannot do. Set vec to dummy."
            )

    def _setup_model(self) -> None:
        if self.critic_curiosity:
            raise CurriculumError("GRPO has no critic. Use actor_curiosity, not critic_curiosity.")
        # SB3's policies always have a value output. Without its trunk it costs next to nothing.
        given = self.policy_kwargs
        layers = given.get("net_arch", None if "Cnn" in self.policy_class.__name__ else [64, 64])
        if layers is not None:
            actor = layers.get("pi", []) if isinstance(layers, dict) else layers
            self.policy_kwargs = given | {"net_arch": {"pi": actor, "vf": []}}
        super()._setup_model()
        self.policy_kwargs = given

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        self._check_groups()
        shape = (n_rollout_steps + 1, env.num_envs // self.group_size)
        seeds = np.random.default_rng(self._seed_sequence().spawn(1)[0]).integers(2**31, size=shape)
        with _seeded(env, seeds) as grouped:
            self._last_obs = grouped.reset()  # type: ignore[assignment]
            self._last_episode_starts = np.ones(env.num_envs, bool)
            return super().collect_rollouts(grouped, callback, rollout_buffer, n_rollout_steps)

    def _prepare_rollout(self) -> np.ndarray:
        buffer, ends = self.rollout_buffer, self._episode_ends()
        scores = episode_sums(self._rewards[..., None], buffer.episode_starts)[..., 0]
        if self.actor_curiosity and self._is_curious(self.num_timesteps):
            scores += self._actor_bonus()
        episode = buffer.episode_starts.cumsum(0).astype(int) - 1
        ends[-1] |= episode[-1] == 0
        returns = np.full((episode.max() + 1, self.n_envs), np.nan)
        returns[episode[ends], ends.nonzero()[1]] = scores[ends]
        groups = returns.reshape(len(returns), -1, self.group_size)
        # An unfinished episode's NaN spreads to its whole group.
        advantages = group_advantages(groups).reshape(returns.shape)
        advantages = np.take_along_axis(advantages, episode, axis=0)
        buffer.advantages[:] = np.nan_to_num(advantages)
        used = np.isfinite(advantages)
        if not used.any():
            raise CurriculumError("The env's rewards are not finite. Check its reward function.")
        spreads = np.ptp(groups, axis=-1)
        self.logger.record("train/used_fraction", used.mean())
        self.logger.record("train/tied_groups", np.mean(spreads[np.isfinite(spreads)] == 0))
        return np.flatnonzero(used.T)  # the buffer flattens env by env


class _SeededEpisodes(VecEnvWrapper):
    """Starts the k-th episode of each env in group g from ``seeds[k, g]``, on one task."""

    def __init__(self, venv: VecEnv, seeds: np.ndarray) -> None:
        super().__init__(venv)
        groups = np.arange(venv.num_envs) * seeds.shape[1] // venv.num_envs
        self._plan = [iter(seeds[:, group].tolist()) for group in groups]
        self._takes_tasks = takes_tasks(venv)
        self._tasks: dict[int, Any] = {}

    def reset(self) -> Any:
        # VecEnv.seed can only give each env a different seed.
        self.venv._seeds = [next(seeds) for seeds in self._plan]
        return self.venv.reset()

    def _restart(self, index: int) -> Any:
        seed = next(self._plan[index])
        [(first, info)] = self.venv.env_method("reset", seed=seed, indices=index)
        # A curriculum may have moved on since the group's first member began this episode.
        if self._takes_tasks and self._tasks.setdefault(seed, info["task"]) != info["task"]:
            options = {"task": self._tasks[seed]}
            [(first, _)] = self.venv.env_method("reset", seed=seed, options=options, indices=index)
        return first

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for index in np.flatnonzero(dones).tolist():
            first = self._restart(index)  # SB3's automatic reset took no seed
            if isinstance(observations, dict):
                for key, values in observations.items():
                    values[index] = first[key]
            else:
                observations[index] = first  # type: ignore[index]
        return observations, rewards, dones, infos


@contextmanager
def _seeded(env: VecEnv, seeds: np.ndarray) -> Iterator[VecEnv]:
    """Seed episodes beneath every wrapper, so that normalising and stacking see the right one."""
    if not isinstance(env, VecEnvWrapper):
        yield _SeededEpisodes(env, seeds)
        return
    innermost = env
    while isinstance(innermost.venv, VecEnvWrapper):
        innermost = innermost.venv
    workers = innermost.venv
    innermost.venv = _SeededEpisodes(workers, seeds)
    try:
        yield env
    finally:
        innermost.venv = workers
