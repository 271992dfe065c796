"""Evaluate an agent on fixed seeds, without disturbing its training."""

import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from curriculum_gym.callbacks.acting import check_finite_weights
from curriculum_gym.callbacks.curriculum import CurriculumCallback
from curriculum_gym.callbacks.episodes import (
    EpisodeRecord,
    TaskScore,
    by_task,
    judge_like,
    run_episodes,
    summarize,
)
from curriculum_gym.callbacks.pinning import pin_task
from curriculum_gym.callbacks.recording import (
    RecordingCallback,
    all_callbacks,
    env_parameters,
    warn_if_raw_rewards_are_hidden,
)
from curriculum_gym.core import task_sets
from curriculum_gym.core.driver import env_targets
from curriculum_gym.core.parameters import Task, check_task, held_out
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.core.task_sets import TaskSet
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import (
    CurriculumError,
    CurriculumWarning,
    check_count,
    check_format,
    check_number,
    located,
)

STATE_FORMAT = 1


class TargetEvalCallback(BaseCallback):
    """Evaluates on the targets of the run's teachers and on other sets, and keeps the best model.

    Every evaluation uses the same seeds and moves none of training's generators. The history
    rides on the model, as ``model.evaluation_state``, so the best score survives a ``load``.

    Args:
        eval_env: An env of its own, wrapped as the training env is.
        every: The timesteps between evaluations. The start and the end of training are always one.
        episodes: The least number of episodes on each set. Its tasks share them equally.
        deterministic: Whether to take the policy's most likely action.
        gamma: The discount of the discounted return. By default, the agent's.
        task: Values to evaluate with in place of the targets'.
        best_model_path: The file in which to save the model with the best mean return over the
            targets.
        sets: More tasks to score, by name. Each is a list of tasks, a CSV file,
            ``{"grid": {"mass": "0.5:2:8", "g": [1, 2]}}`` or ``{"held_out": 100}``. A set's
            means are logged under ``eval_NAME/``.
        success: The ``info`` key, or the function of an `Episode`, that judges success. By
            default, the teacher's, or else ``info["is_success"]``, or else the teacher's
            ``min_return``.
        min_return: In place of ``success``, the return from which an episode counts as one.

    Attributes:
        records: The episodes of the latest evaluation on the targets.
        scores: For ``"target"`` and each named set, the latest score on each of its tasks.
    """

    def __init__(
        self,
        eval_env: gym.Env[Any, Any] | VecEnv,
        every: int = 10_000,
        episodes: int = 10,
        *,
        deterministic: bool = True,
        gamma: float | None = None,
        task: Mapping[str, float] | None = None,
        best_model_path: str | PathLike[str] | None = None,
        sets: Mapping[str, Any] | None = None,
        success: Success | None = None,
        min_return: float | None = None,
    ) -> None:
        super().__init__()
        if callable(eval_env):
            raise CurriculumError("eval_env is an env, not a function. Call it: make_env().")
        is_vector = isinstance(eval_env, VecEnv)
        self.eval_env: Any = eval_env if is_vector else DummyVecEnv([lambda: eval_env])  # type: ignore[list-item,return-value]
        self.every = check_count("every", every)
        self.episodes = check_count("episodes", episodes)
        self.deterministic = deterministic
        self.gamma = gamma
        self.task = dict(task or {})
        self.best_model_path = best_model_path
        with located("sets"):
            self.sets = task_sets.checked_specs(sets or {})
        self.success = check_success(success, min_return)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.records: list[EpisodeRecord] = []
        self.scores: dict[str, list[TaskScore]] = {}
        self._sets: dict[str, TaskSet] = {}
        # A second callback in one learn() call has a history and log keys of its own.
        self._suffix = ""

    @property
    def history(self) -> list[dict[str, float]]:
        """For each evaluation: ``steps``, the targets' means, and each set's as ``NAME/return``."""
        return self._state[f"history{self._suffix}"]

    @property
    def best(self) -> dict[str, float] | None:
        """The entry of `history` with the highest return, once the agent has had some training."""
        entries = [one for one in self.history if one["steps"] and math.isfinite(one["return"])]
        return max(entries, key=lambda entry: entry["return"], default=None)

    def evaluate(self) -> None:
        """Evaluate now, log the result, and save the model if it is the best so far."""
        check_finite_weights(self.model)
        if not self._sets:
            self._aim()
        entry: dict[str, float] = {"steps": self.model.num_timesteps}
        for name, chosen in self._sets.items():
            records = self._run(chosen)
            self.scores[name] = by_task(records, chosen)
            if is_target := name == task_sets.TARGET:
                self.records = records
            tag = f"eval{self._suffix}" + ("" if is_target else f"_{name}")
            for key, value in summarize(records).items():
                entry[key if is_target else f"{name}/{key}"] = value
                self.logger.record(f"{tag}/{key}", value)
        if not math.isfinite(entry["return"]):
            warnings.warn(
                f"The evaluation return is {entry['return']}. Check the env's reward, and that its "
                "simulation is stable on the target task.",
                CurriculumWarning,
                stacklevel=2,
            )
        self.history.append(entry)
        if self.best is entry:
            self._save_best()
        for callback in all_callbacks(self):
            if isinstance(callback, RecordingCallback):
                callback.keep_logged()
        self.logger.record("time/total_timesteps", self.model.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.model.num_timesteps)

    def _run(
        self, chosen: TaskSet, tries: int = 1, env: VecEnv | None = None
    ) -> list[EpisodeRecord]:
        return run_episodes(
            self.model,
            env or self.eval_env,
            chosen,
            deterministic=self.deterministic,
            gamma=self.gamma,
            tries=tries,
            judge=judge_like(teachers_of(all_callbacks(self)), self.success, self.min_return),
        )

    def _save_best(self) -> None:
        if self.best_model_path is not None:
            path = Path(self.best_model_path)
            # SB3 adds ".zip" only to a name with no dot in it.
            self.model.save(path if path.suffix == ".zip" else f"{path}.zip")

    def _on_training_start(self) -> None:
        callbacks = all_callbacks(self)
        family = [one for one in callbacks if isinstance(one, TargetEvalCallback)]
        self._suffix = f"_{family.index(self) + 1}" if self is not family[0] else ""
        if not hasattr(self.model, "evaluation_state"):
            self.model.evaluation_state = {"format": STATE_FORMAT}  # type: ignore[attr-defined]
        check_format("The model's evaluation state", self._state.get("format"), STATE_FORMAT)
        if self.num_timesteps == 0 or f"history{self._suffix}" not in self._state:
            self._state[f"history{self._suffix}"] = []
        # A teacher knows its targets only once its own callback has started.
        self._sets = {}
        if not teachers_of(callbacks[callbacks.index(self) :]):
            self._aim()

    def _aim(self) -> None:
        env = self.training_env
        drivers = [one for one in all_callbacks(self) if getattr(one, "pin_evaluation", False)]
        own = env.env_method("get_targets", indices=[0])[0] if env.has_attr("get_targets") else []
        pairs = itertools.product(own or [{}], env_targets(teachers_of(drivers)))
        self._targets = [first | second | self.task for first, second in pairs]
        self._sets = aim(self.eval_env, self._targets, self.sets, self.episodes, env)

    def _on_rollout_start(self) -> None:
        if not self._sets:
            self._aim()
        # Between rollouts the agent has learnt from every step so far.
        if self.model.num_timesteps // self.every > self._latest // self.every:
            self.evaluate()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._latest:
            self.evaluate()

    @property
    def _state(self) -> dict[str, Any]:
        return self.model.evaluation_state  # type: ignore[attr-defined]

    @property
    def _latest(self) -> int:
        return int(self.history[-1]["steps"]) if self.history else -1


def teachers_of(callbacks: Sequence[BaseCallback]) -> list[Teacher]:
    """The teachers that these callbacks drive."""
    drivers = [one for one in callbacks if isinstance(one, CurriculumCallback)]
    return [teacher for one in drivers for teacher in one.curricula]


def aim(
    env: VecEnv,
    targets: Sequence[Task],
    specs: Mapping[str, Mapping[str, Any]],
    episodes: int,
    training_env: VecEnv,
) -> dict[str, TaskSet]:
    """Pin ``env`` to the first target, and return the set of targets and the described sets."""
    _warn_of_wrappers(env)
    targets = task_sets.distinct(targets)
    pin_task(env, targets[0], training_env)
    parameters = env_parameters(env)
    with located("A target"):
        targets = [check_task(held_out(parameters), target) for target in targets]
    chosen = task_sets.target_set(targets if len(targets) > 1 else [{}], episodes)
    sets = {task_sets.TARGET: chosen}
    for name, spec in specs.items():
        with located(f"The set {name!r}"):
            if not parameters and "held_out" not in spec:
                raise CurriculumError("The env has no task parameters. Add a CurriculumWrapper.")
            sets[name] = task_sets.build_set(spec, parameters, chosen.tasks, episodes)
    return sets


def _warn_of_wrappers(env: VecEnv) -> None:
    warn_if_raw_rewards_are_hidden(env)
    if any(env.env_is_wrapped(gym.wrappers.NormalizeObservation)):
        warnings.warn(
            "NormalizeObservation keeps its statistics inside each env, so the agent is evaluated "
            "on observations scaled unlike its training's. Use VecNormalize in its place "
            "(env.normalize in a preset).",
            CurriculumWarning,
            stacklevel=2,
        )
