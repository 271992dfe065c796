"""First-order model-agnostic meta-learning (arXiv 1703.03400) over an env's tasks."""

import copy
import secrets
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch as th
from numpy.typing import NDArray
from stable_baselines3.common.callbacks import BaseCallback

from curriculum_gym import files
from curriculum_gym.agents.meta import advantages, model_file
from curriculum_gym.agents.meta.gradients import policy_gradient
from curriculum_gym.agents.meta.heads import Phases
from curriculum_gym.agents.meta.policy import Policy
from curriculum_gym.agents.meta.pools import Pool, Separate, Source, pool_of
from curriculum_gym.agents.meta.rollouts import Rollout, play
from curriculum_gym.agents.meta.settings import Settings
from curriculum_gym.agents.meta.spaces import Layout, encode, is_batch
from curriculum_gym.agents.meta.teaching import Tasks, Teaching, listed
from curriculum_gym.core.parameters import Task, held_out
from curriculum_gym.errors import CurriculumError, check_count


class MAML:
    """Learns weights θ from which a few policy-gradient steps fit any task of an env.

    For each of a batch of tasks, the inner loop plays a few episodes and steps θᵢ ← θᵢ + α∇J, from
    θᵢ = θ. The outer loop plays each θᵢ again, and gives Adam the mean of their gradients there:
    first-order MAML (arXiv 1703.03400). See docs/meta-learning.md.

    Args:
        env: An env with tasks, which is copied; its id; or a function of n that returns a list of
            n such envs, or a batch of n like ``PointMassGateBatch``.
        tasks: A list of tasks, or one teacher or several. They hear the adapted episodes.
        inner_steps: The inner loop's steps. With 0, one policy is trained on all tasks jointly.
        episodes_per_step: The episodes behind each inner step.
        step_size: α.
        inner_gamma: The inner loop's discount. With 0, a move is judged by its own reward.
        adapts: What the inner loop changes: ``"all"`` weights, the output ``"biases"``, or the
            ``"master"``'s output layer.
        tasks_per_update: The tasks behind each outer update.
        outer_episodes: The episodes that each adapted policy plays for it.
        learning_rate: Adam's.
        step_size_rate: Above 0, each weight's step size is learnt too (Meta-SGD, arXiv
            1707.09835), as the log of a factor on α. This is Adam's rate for those logs.
        gamma: The outer loop's discount.
        ent_coef: The outer loop's entropy bonus, beside advantages with a deviation of 1.
        net_arch: The widths of the hidden layers.
        phases: For a two-level policy, the moves that each named phase owns. They divide a
            ``Discrete`` action, or the first part of a ``MultiDiscrete`` one.
        seed: The seed of all that it draws. It uses no global generator.

    Attributes:
        num_timesteps: The env steps that `learn` has taken, in both loops.
        history: The logs of each outer update.
    """

    num_timesteps: int
    history: list[dict[str, float]]
    _pool: Pool | None
    _teaching: Teaching | None
    _states: list[dict[str, Any]] | None  # the teachers'; None once they hold their own

    def __init__(
        self,
        env: Source,
        tasks: Tasks,
        *,
        inner_steps: int = 1,
        episodes_per_step: int = 10,
        step_size: float = 0.5,
        inner_gamma: float = 0.95,
        adapts: str = "all",
        tasks_per_update: int = 8,
        outer_episodes: int = 10,
        learning_rate: float = 3e-3,
        step_size_rate: float = 0.0,
        gamma: float = 0.95,
        ent_coef: float = 0.01,
        net_arch: Sequence[int] = (64,),
        phases: Phases | None = None,
        seed: int | None = None,
    ) -> None:
        seed = secrets.randbits(31) if seed is None else seed
        given = {name: value for name, value in locals().items() if name in Settings.model_fields}
        self._settings = files.validate(Settings, given, "MAML")
        pool = self._pool_of(env)
        self._set_up(pool.observations, pool.actions, phases)
        self._pool, self._teaching = pool, Teaching(tasks, pool.parameters())

    def learn(
        self,
        total_timesteps: int,
        callback: Callable[[Self], object] | None = None,
        reset_num_timesteps: bool = True,
    ) -> Self:
        """Meta-train for at least this many env steps, and return the model.

        ``callback(model)`` runs after each update, and stops training by returning False. With
        ``reset_num_timesteps=False`` the count, the history and the teachers go on from before.
        """
        steps = check_count("total_timesteps", total_timesteps)
        if isinstance(callback, BaseCallback) or not (callback is None or callable(callback)):
            raise CurriculumError(
                f"MAML's callback is a function of the model, not {callback!r:.60}. A teacher "
                "goes in tasks=."
            )
        if self._pool is None or self._teaching is None:
            raise CurriculumError(
                "This model has nothing to learn from. Use MAML.load(path, env, tasks)."
            )
        if reset_num_timesteps:
            self.num_timesteps, self.history, self._states = 0, [], []
        width, seed = self._settings.tasks_per_update, self._settings.seed
        self._teaching.start(width, steps, seed, self._teacher_states())
        self._states, end = None, self.num_timesteps + steps
        while self.num_timesteps < end:
            self.history.append(self._update(self._pool, self._teaching))
            if callback and callback(self) is False:
                break
        return self

    def adapt(
        self, env: gym.Env[Any, Any], episodes: int, *, seed: int | None = None, **changes: Any
    ) -> Self:
        """Return a copy that is fitted to ``env`` in this many episodes. This model stays as it is.

        They are played in turn on ``env`` itself, which needs no wrapper. ``changes`` may set
        ``episodes_per_step``, ``step_size``, ``inner_gamma`` and ``adapts`` for this call.
        """
        if not isinstance(env, gym.Env):
            raise CurriculumError(f"adapt takes one Gymnasium env, not {env!r:.80}.")
        settings, pool = self._settings.for_adaptation(changes), self._matching(Separate(env))
        episodes = check_count("episodes", episodes, low=0)
        weights, _ = self._adapted(pool, [{}], episodes, settings, self._generator(seed))
        fitted = copy.copy(self)
        fitted._set_up(pool.observations, pool.actions, self._policy.head.phases or None)
        fitted._weights[:], fitted._log_factors[:] = weights[0], self._log_factors
        fitted._pool, fitted._acting = self._pool, self._acting.spawn(1)[0]
        return fitted

    def evaluate(
        self,
        tasks: Sequence[Mapping[str, float]],
        episodes: int,
        test_episodes: int = 20,
        *,
        deterministic: bool = True,
        seed: int | None = None,
        **changes: Any,
    ) -> dict[str, NDArray[np.float64]]:
        """Adapt to each task apart, as `adapt` does, and score each on ``test_episodes`` more.

        It returns arrays with a number for each task: the mean ``return``, the rate of
        ``success`` if the env reports it, and the share of steps in each ``phase/<name>``.
        """
        if (pool := self._pool) is None:
            raise CurriculumError("This model has no env. Use MAML.load(path, env).")
        checked = listed(tasks, held_out(pool.parameters()))
        settings, rng = self._settings.for_adaptation(changes), self._generator(seed)
        episodes = check_count("episodes", episodes, low=0)
        test_episodes = check_count("test_episodes", test_episodes)
        scores = []
        for first in range(0, len(checked), pool.capacity):
            some = checked[first : first + pool.capacity]
            weights, _ = self._adapted(pool, some, episodes, settings, rng)
            test = play(pool, self._policy, weights, some, test_episodes, rng, deterministic)
            scores.append(test.scores(list(self._policy.head.phases)))
        names = dict.fromkeys(name for some in scores for name in some)
        return {
            name: np.concatenate([one.get(name, 0 * one["return"]) for one in scores])
            for name in names
        }

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        """An action for one observation, or for each of a batch, and None, as in SB3."""
        policy = self._policy
        several = is_batch(policy.observations, observation)
        inputs = encode(policy.observations, observation)
        if not np.isfinite(inputs).all():
            raise CurriculumError(f"An observation must be finite, not {observation!r:.80}.")
        parts = policy.split(self._weights[None])
        choices = policy.draw(parts, inputs, None if deterministic else self._acting)
        actions = policy.head.actions(choices)
        return actions if several else actions[0], None

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `learn` needs to go on, but for the env and tasks, to ``<path>.npz``."""
        header = {
            "settings": dict(self._settings),
            "observations": self._policy.observations,
            "actions": self._policy.actions,
            "phases": self._policy.head.phases or None,
            "num_timesteps": self.num_timesteps,
            "history": self.history,
            "generator": self._rng.bit_generator.state,
            "teachers": self._teacher_states(),
        }
        model_file.write(path, header, model_file.arrays_of(self._optimizer))

    @classmethod
    def load(
        cls, path: str | PathLike[str], env: Source | None = None, tasks: Tasks | None = None
    ) -> Self:
        """Read a model, and run no code. `evaluate` needs ``env``, and `learn` also ``tasks``."""
        model = cls.__new__(cls)
        with model_file.reading(path) as (header, arrays):
            model._settings = files.validate(Settings, header["settings"], "settings")
            model._set_up(header["observations"], header["actions"], header["phases"])
            model_file.restore(model._optimizer, arrays)
            model._rng.bit_generator.state = header["generator"]
            model.num_timesteps, model.history = header["num_timesteps"], header["history"]
            model._states = header["teachers"]
        if env is not None:
            model._pool = pool = model._matching(model._pool_of(env))
            model._teaching = None if tasks is None else Teaching(tasks, pool.parameters())
        elif tasks is not None:
            raise CurriculumError("Tasks need their env. Use MAML.load(path, env, tasks).")
        return model

    def _set_up(self, observations: Layout, actions: Layout, phases: Phases | None) -> None:
        settings = self._settings
        self._policy = Policy(observations, actions, settings.net_arch, phases)
        self._policy.mask(settings.adapts)  # This refuses a master where there is none.
        # Acting has its own generator, so that scoring a model does not change its training.
        self._rng, self._acting = np.random.default_rng(settings.seed).spawn(2)
        self._weights = self._policy.first_weights(self._rng)
        self._log_factors = th.zeros_like(self._weights)
        groups = [
            {"name": "weights", "params": [self._weights], "lr": settings.learning_rate},
            {"name": "log_factors", "params": [self._log_factors], "lr": settings.step_size_rate},
        ]
        self._optimizer = th.optim.Adam(groups, maximize=True)
        self.num_timesteps, self.history, self._states = 0, [], []
        self._pool = self._teaching = None

    def _update(self, pool: Pool, teaching: Teaching) -> dict[str, float]:
        settings, policy = self._settings, self._policy
        tasks = teaching.draw(settings.tasks_per_update, self._rng)
        episodes = settings.inner_steps * settings.episodes_per_step
        weights, inner = self._adapted(pool, tasks, episodes, settings, self._rng)
        outer = play(pool, policy, weights, tasks, settings.outer_episodes, self._rng)
        errors = advantages.value_errors(outer.rewards, outer.inputs, outer.live, settings.gamma)
        gains = advantages.standardised(errors, outer.live)
        ent_coef = settings.ent_coef * teaching.driver.boost()
        gradients, entropy = policy_gradient(policy, weights, outer, gains, ent_coef)
        self._weights.grad = _finite(gradients.mean(dim=0))
        # θᵢ − θ is proportional to the factors, so it is also ∂θᵢ/∂(their logs), to first order.
        self._log_factors.grad = (gradients * (weights - self._weights)).mean(dim=0)
        self._optimizer.step()

        steps = sum(int(one.live.sum()) for one in (*inner, outer))
        self.num_timesteps += steps
        logs = {"timesteps": self.num_timesteps, "entropy": entropy}
        if inner:
            logs["return_before"] = float(inner[0].rewards.sum(axis=2).mean())
        scores = outer.scores(list(policy.head.phases))
        logs |= {name: float(values.mean()) for name, values in scores.items()}
        taught = teaching.hear(steps, outer, errors, entropy)
        return logs | {name: float(value) for name, value in taught.items()}

    def _adapted(
        self,
        pool: Pool,
        tasks: Sequence[Task],
        episodes: int,
        settings: Settings,
        rng: np.random.Generator,
    ) -> tuple[th.Tensor, list[Rollout]]:
        """The inner loop: each task's weights after this many episodes, and those episodes."""
        weights, rollouts = self._weights.repeat(len(tasks), 1), []
        step_sizes = (
            settings.step_size * self._policy.mask(settings.adapts) * self._log_factors.exp()
        )
        for done in range(0, episodes, settings.episodes_per_step):
            count = min(settings.episodes_per_step, episodes - done)
            rollout = play(pool, self._policy, weights, tasks, count, rng)
            gains = advantages.inner_advantages(rollout.rewards, rollout.live, settings.inner_gamma)
            gradients, _ = policy_gradient(self._policy, weights, rollout, gains)
            weights = _finite(weights + step_sizes * gradients)
            rollouts.append(rollout)
        return weights, rollouts

    def _pool_of(self, env: Source) -> Pool:
        settings = self._settings
        episodes = max(settings.episodes_per_step, settings.outer_episodes)
        return pool_of(env, settings.tasks_per_update * episodes)

    def _matching(self, pool: Pool) -> Pool:
        for what in ("observations", "actions"):
            if (found := getattr(pool, what)) != (known := getattr(self._policy, what)):
                raise CurriculumError(
                    f"This env's {what} are {found}, and the model's are {known}. Use an env with "
                    "the spaces that it was trained on."
                )
        return pool

    def _generator(self, seed: int | None) -> np.random.Generator:
        return self._acting if seed is None else np.random.default_rng(check_count("seed", seed, 0))

    def _teacher_states(self) -> list[dict[str, Any]]:
        if self._states is None and self._teaching:
            return self._teaching.driver.states()
        return self._states or []


def _finite(values: th.Tensor) -> th.Tensor:
    if not np.isfinite(values.numpy()).all():
        raise CurriculumError(
            "A gradient step overflowed, and was not kept. Lower step_size, or scale the env's "
            "observations to about 1."
        )
    return values
