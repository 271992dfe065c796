"""One PPO, with each published guard against entropy collapse as an option."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance, obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from curriculum_gym.agents.ppo import objectives
from curriculum_gym.agents.ppo.advantages import curiosity_bonus, episode_sums
from curriculum_gym.agents.ppo.critic import add_heads, bootstrapped_value_loss
from curriculum_gym.agents.ppo.reward_tap import RewardTap
from curriculum_gym.agents.ppo.stabilizers import Stabilizers
from curriculum_gym.errors import CurriculumError, check_count, check_number

CRITIC_CURIOSITY_SCALE = 0.5
HEAD_SAMPLE = 0.5  # the share of each rollout that one value head trains on


class StabilizedPPO(Stabilizers, PPO):
    """SB3's PPO, plus options that are all off by default. With all off, updates are identical.

    Takes every argument of PPO, and these. docs/stability.md gives the equations.

    Args:
        clip_cov: The fraction of each minibatch whose gradient Clip-Cov drops.
        clip_cov_bounds: The covariances that Clip-Cov draws from.
        kl_cov: The fraction of each minibatch that KL-Cov penalises. It replaces clipping.
        kl_cov_coef: The weight of that penalty.
        gppo: GPPO's (β₁, β₂), or True for the paper's (0.5, 1). Pair it with ``target_kl``.
        strategy_boost: The strategy head of a MultiDiscrete action gets A + boost·|A|.
        strategy_head: Which head that is.
        actor_curiosity: The weight ω of the perplexity bonus on each episode's return.
        critic_curiosity: The weight ω of the bonus for disagreement among value heads.
        critic_heads: How many value heads there are under ``critic_curiosity``.
        curiosity_until: The timestep at which both weights drop to 0. None keeps them.
    """

    _uses_critic = True

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        clip_cov: float = 0.0,
        clip_cov_bounds: Sequence[float] = (1.0, 5.0),
        kl_cov: float = 0.0,
        kl_cov_coef: float = 1.0,
        gppo: bool | Sequence[float] = False,
        strategy_boost: float = 0.0,
        strategy_head: int = 0,
        actor_curiosity: float = 0.0,
        critic_curiosity: float = 0.0,
        critic_heads: int = 4,
        curiosity_until: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._set_stabilizers(
            clip_cov, clip_cov_bounds, kl_cov, kl_cov_coef, gppo, actor_curiosity, curiosity_until
        )
        self.strategy_boost = check_number("strategy_boost", strategy_boost, 0, 1)
        self.strategy_head = check_count("strategy_head", strategy_head, 0)
        self.critic_curiosity = check_number("critic_curiosity", critic_curiosity, 0)
        self.critic_heads = check_count("critic_heads", critic_heads, 2)
        super().__init__(policy, env, *args, **kwargs)

    def _setup_model(self) -> None:
        self._check_options()
        super()._setup_model()
        self._open_episodes = np.zeros((self.n_envs, 3))
        self._rewards = np.zeros((0, self.n_envs))  # the last rollout's, raw
        self._reward_scale = 1.0
        if self.critic_curiosity:
            policy = self.policy
            add_heads(policy, self.critic_heads)
            settings = {"lr": self.lr_schedule(1), **policy.optimizer_kwargs}
            policy.optimizer = policy.optimizer_class(policy.parameters(), **settings)

    def _check_options(self) -> None:
        self._check_stabilizers()
        if not self.strategy_boost:
            return
        if not isinstance(self.action_space, spaces.MultiDiscrete):
            raise CurriculumError(
                f"strategy_boost needs a factored (MultiDiscrete) action, not {self.action_space}. "
                "Leave it at 0."
            )
        check_number("strategy_head", self.strategy_head, 0, len(self.action_space.nvec) - 1)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_open_episodes", "_rewards", "_reward_scale"]

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        if self._uses_critic and not self.actor_curiosity:
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        tap = RewardTap(env, self.get_vec_normalize_env())
        finished = super().collect_rollouts(tap, callback, rollout_buffer, n_rollout_steps)
        self._rewards = np.array(tap.rewards)
        self._reward_scale = tap.scale() or self._reward_scale
        return finished

    def train(self) -> None:
        """Update the policy from the rollout buffer."""
        # A generator of our own, so that an option changes no other random draw.
        generator = np.random.default_rng(self._seed_sequence())
        samples = self._prepare_rollout()
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        masks = None
        if self.critic_curiosity:
            drawn = generator.random((len(samples), self.critic_heads)) < HEAD_SAMPLE
            masks = torch.as_tensor(drawn, dtype=torch.float32, device=self.device)
        logs: dict[str, list[float]] = defaultdict(list)
        for _ in range(self.n_epochs):
            self._n_updates += 1
            if not self._train_epoch(samples, masks, generator, logs):
                break
        self._log_update(logs)

    def _seed_sequence(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(self._n_updates,))

    def _prepare_rollout(self) -> np.ndarray:
        """Settle the advantages, and return the flat indices of the samples to train on."""
        buffer = self.rollout_buffer
        if self.actor_curiosity and self._is_curious(self.num_timesteps):
            buffer.rewards += self._reward_scale * self._actor_bonus() * self._episode_ends()
            with torch.no_grad():
                values = self.policy.predict_values(self._as_tensor(self._last_obs))
            buffer.compute_returns_and_advantage(values, self._episode_ends()[-1])
        if self.critic_curiosity and self._is_curious(self.num_timesteps):
            # After the value targets were computed, so that it stays out of them.
            bonus = curiosity_bonus(
                buffer.advantages,
                self._next_spread(),
                self.critic_curiosity,
                CRITIC_CURIOSITY_SCALE,
            )
            buffer.advantages += bonus
            self.logger.record("train/critic_bonus", bonus.mean())
        return np.arange(buffer.buffer_size * buffer.n_envs)

    def _episode_ends(self) -> np.ndarray:
        starts = self.rollout_buffer.episode_starts
        return np.vstack([starts[1:], np.asarray(self._last_episode_starts)]) > 0

    def _actor_bonus(self) -> np.ndarray:
        """The bonus ``[T, N]`` that each episode would get if it ended at that step."""
        buffer = self.rollout_buffer
        terms = np.stack([self._rewards, -buffer.log_probs, np.ones_like(self._rewards)], -1)
        sums = episode_sums(terms, buffer.episode_starts, self._open_episodes)
        self._open_episodes = sums[-1]
        bonus = curiosity_bonus(sums[..., 0], sums[..., 1] / sums[..., 2], self.actor_curiosity)
        if (ends := self._episode_ends()).any():
            self.logger.record("train/actor_bonus", bonus[ends].mean())
        return bonus

    def _next_spread(self) -> np.ndarray:
        """The value heads' standard deviation ``[T, N]`` at each next state; 0 after an end."""

        def following(stored: Any, last: Any) -> Any:
            if isinstance(stored, dict):
                return {key: following(stored[key], last[key]) for key in stored}
            return np.concatenate([*stored[1:], last.reshape(stored.shape[1:])])

        buffer = self.rollout_buffer
        with torch.no_grad(), self._recording() as seen:
            self.policy.predict_values(
                self._as_tensor(following(buffer.observations, self._last_obs))
            )
        spread = seen[0].cpu().numpy().std(1).reshape(buffer.advantages.shape)
        return spread * ~self._episode_ends()

    def _as_tensor(self, observations: Any) -> Any:
        return obs_as_tensor(observations, self.device)

    def _recording(self) -> Any:
        critic: Any = self.policy.value_net
        return critic.recording() if self.critic_curiosity else nullcontext()

    def _minibatches(self, samples: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """As the buffer's ``get``, but over chosen samples, and with their indices."""
        buffer = self.rollout_buffer
        if not buffer.generator_ready:
            state = np.random.get_state()
            next(buffer.get(1))  # only to make the buffer flatten its arrays
            np.random.set_state(state)
        order = samples[np.random.permutation(len(samples))]
        for start in range(0, len(order), self.batch_size):
            indices = order[start : start + self.batch_size]
            yield indices, buffer._get_samples(indices)

    def _train_epoch(
        self,
        samples: np.ndarray,
        masks: Tensor | None,
        generator: np.random.Generator,
        logs: dict[str, list[float]],
    ) -> bool:
        """One pass over the samples. Returns False if ``target_kl`` stopped it."""
        logs["approx_kl"] = []  # SB3 reports the last epoch's only
        clip_range = self._scheduled(self.clip_range)
        for indices, batch in self._minibatches(samples):
            actions, advantages = batch.actions, batch.advantages
            if isinstance(self.action_space, spaces.Discrete):
                actions = actions.long().flatten()
            with self._recording() as seen:
                values, log_probs, entropy = self.policy.evaluate_actions(
                    batch.observations, actions
                )
            if self.normalize_advantage and len(advantages) > 1:
                advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            policy_loss = -self._objective(batch, log_probs, advantages, generator).mean()
            value_loss = torch.zeros((), device=self.device)
            if masks is not None:
                heads = self._clip_values(seen[0], batch.old_values[:, None])
                value_loss = bootstrapped_value_loss(heads, batch.returns, masks[indices])
            elif self._uses_critic:
                values = self._clip_values(values.flatten(), batch.old_values)
                value_loss = torch.nn.functional.mse_loss(batch.returns, values)
            entropy_loss = -torch.mean(-log_probs if entropy is None else entropy)
            loss = policy_loss + self.ent_coef * entropy_loss + self.vf_coef * value_loss

            log_ratio = log_probs.detach() - batch.old_log_prob
            change = log_ratio.exp() - 1
            logs["approx_kl"].append((change - log_ratio).mean().item())
            logs["clip_fraction"].append((change.abs() > clip_range).float().mean().item())
            logs["policy_gradient_loss"].append(policy_loss.item())
            logs["entropy_loss"].append(entropy_loss.item())
            logs["value_loss"].append(value_loss.item())
            logs["loss"] = [loss.item()]
            if self.target_kl is not None and logs["approx_kl"][-1] > 1.5 * self.target_kl:
                return False

            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
        return True

    def _objective(
        self, batch: Any, log_probs: Tensor, advantages: Tensor, generator: np.random.Generator
    ) -> Tensor:
        clip_range, boosted = self._scheduled(self.clip_range), log_probs
        if self.strategy_boost:
            head: Any = self.policy.action_dist.distribution[self.strategy_head]  # type: ignore[index]
            chosen = head.logits.gather(1, batch.actions[:, [self.strategy_head]].long())[:, 0]
            boosted = objectives.boost_head(log_probs, chosen, advantages, self.strategy_boost)
        old = batch.old_log_prob
        return self._stabilized_objective(
            log_probs, old, boosted - old, advantages, clip_range, generator
        )

    def _scheduled(self, schedule: Any) -> float:
        return schedule(self._current_progress_remaining)

    def _clip_values(self, values: Tensor, old_values: Tensor) -> Tensor:
        if self.clip_range_vf is None:
            return values
        limit = self._scheduled(self.clip_range_vf)
        return old_values + torch.clamp(values - old_values, -limit, limit)

    def _log_update(self, logs: dict[str, list[float]]) -> None:
        buffer, record = self.rollout_buffer, self.logger.record
        if self._uses_critic:
            explained = explained_variance(buffer.values.flatten(), buffer.returns.flatten())
            record("train/explained_variance", explained)
        else:
            del logs["value_loss"]
        for name, values in logs.items():
            record(f"train/{name}", np.mean(values))
        if hasattr(self.policy, "log_std"):
            record("train/std", self.policy.log_std.exp().mean().item())
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        record("train/clip_range", self._scheduled(self.clip_range))
        if self.clip_range_vf is not None:
            record("train/clip_range_vf", self._scheduled(self.clip_range_vf))
