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
from curriculum_gym.callbacks.pinning import check_separate, pin_task
from curriculum_gym.callbacks.recording import RecordingCallback, all_callbacks, env_parameters
from curriculum_gym.core import task_sets
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.core.task_sets import TaskSet
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import combined_targets
from curriculum_gym.errors import (
    CurriculumError,
    CurriculumWarning,
    check_count,
    check_format,
    check_number,
    located,
    unknown,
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
        best_model_path: The file in which to save the best model.
        sets: More tasks to score, by name. Each is a list of tasks, a CSV file,
            ``{"grid": {"mass": "0.5:2:8", "g": [1, 2]}}`` or ``{"held_out": 100}``. A set's
            means are logged under ``eval_NAME/``.
        success: The ``info`` key, or the function of an `Episode`, that judges success.
        min_return: In place of ``success``, the return from which an episode counts as one. With
            neither, the teacher's are used, or else ``info["is_success"]``.
        best_by: The score on the targets that chooses the best model: ``"return"``,
            ``"discounted_return"`` or ``"success"``; or ``"worst_return"`` or ``"worst_success"``,
            which are means over the worst tenth of the targets.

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
        task: Mapping[str, Any] | None = None,
        best_model_path: str | PathLike[str] | None = None,
        sets: Mapping[str, Any] | None = None,
        success: Success | None = None,
        min_return: float | None = None,
        best_by: str = "return",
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
        if best_by not in task_sets.CRITERIA:
            raise unknown("best_by:", best_by, task_sets.CRITERIA)
        self.best_by = best_by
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
        """The entry of `history` that chose the best model. Being a maximum, it flatters it."""
        index = self._state[f"best{self._suffix}"]
        return None if index is None else self.history[index]

    def evaluate(self) -> None:
        """Evaluate now, log the result, and save the model if it is the best so far."""
        check_finite_weights(self.model)
        if not self._sets:
            self._choose_tasks()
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
        if self.best_by.endswith("success") and "success" not in entry:
            raise CurriculumError(
                f"best_by is {self.best_by!r}, but nothing judges success. Give success or "
                "min_return, or have the env report info['is_success']."
            )
        if not math.isfinite(entry["return"]):
            warnings.warn(
                f"The evaluation return is {entry['return']}. Check the env's reward, and that its "
                "simulation is stable on the target task.",
                CurriculumWarning,
                stacklevel=2,
            )
        self.history.append(entry)
        if self._beats_best(entry):
            self._state[f"best{self._suffix}"] = len(self.history) - 1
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
            masking=self.locals.get("use_masking", True),
        )

    def _beats_best(self, entry: Mapping[str, float]) -> bool:
        def rank(entry: Mapping[str, float]) -> tuple[float, float]:
            # A lone target is its own worst tenth.
            mean = entry.get(self.best_by.removeprefix("worst_"), -math.inf)
            return entry.get(self.best_by, mean), entry["return"]

        is_eligible = entry["steps"] > 0 and math.isfinite(entry["return"])
        return is_eligible and (self.best is None or rank(entry) > rank(self.best))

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
        history, best = f"history{self._suffix}", f"best{self._suffix}"
        if self.num_timesteps == 0 or history not in self._state:
            self._state.update({history: [], best: None})
        if best not in self._state:  # Release 0.1 stored none, and went by the return.
            returns = {at: one["return"] for at, one in enumerate(self.history) if one["steps"]}
            finite = [at for at, value in returns.items() if math.isfinite(value)]
            self._state[best] = max(finite, key=returns.__getitem__, default=None)
        # A teacher knows its targets only once its own callback has started.
        self._sets = {}
        if not teachers_of(callbacks[callbacks.index(self) :]):
            self._choose_tasks()

    def _choose_tasks(self) -> None:
        env = self.training_env
        drivers = [one for one in all_callbacks(self) if getattr(one, "pin_evaluation", False)]
        own = env.env_method("get_targets", indices=[0])[0] if env.has_attr("get_targets") else []
        pairs = itertools.product(own or [{}], combined_targets(teachers_of(drivers)))
        self._targets = [first | second | self.task for first, second in pairs]
        check_separate(self.eval_env, env)
        pin_task(self.eval_env, self._targets[0], env)
        parameters = env_parameters(self.eval_env)
        self._sets = task_sets.build_sets(self.sets, parameters, self._targets, self.episodes)

    def _on_rollout_start(self) -> None:
        if not self._sets:
            self._choose_tasks()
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
