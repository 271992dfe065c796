"""Train a preset as `curriculum-gym train` does, with no files or plots and few evaluations."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch as th
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from curriculum_gym.callbacks import CurriculumCallback
from curriculum_gym.callbacks.episodes import run_episodes, summarize
from curriculum_gym.core.driver import env_targets
from curriculum_gym.core.task_sets import share_out
from curriculum_gym.zoo.building import agent_building
from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.config.preset_files import load_preset


class Result(NamedTuple):
    """A run: `summarize` on the targets at even intervals, the last at its end, and its CPU time.

    ``teacher_seconds`` is all that `CurriculumCallback` took. Neither time counts evaluations.
    """

    scores: list[dict[str, float]]
    steps: int
    seconds: float
    teacher_seconds: float
    teachers: list[Any]


class Stopwatch:
    """Adds up the CPU time of the functions that it wraps."""

    seconds = 0.0

    def timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            began = time.process_time()
            answer = function(*arguments)
            self.seconds += time.process_time() - began
            return answer

        return run


class Marks(BaseCallback):
    """Scores the agent on its teachers' targets, ``count`` times in all."""

    def __init__(self, preset: Preset, teachers: list[Any], count: int) -> None:
        super().__init__()
        self.preset, self.teachers, self.count = preset, teachers, count
        self.scores: list[dict[str, float]] = []
        self.watch = Stopwatch()
        self.mark = self.watch.timed(self._mark)

    def _mark(self) -> None:
        settings = self.preset.eval
        tasks = share_out(env_targets(self.teachers) or [{}], settings.episodes)
        env = agent_building.make_evaluation_env(self.preset.env, settings.episodes)
        with agent_building.opened(env):
            records = run_episodes(self.model, env, tasks, deterministic=settings.deterministic)
        self.scores.append(summarize(records))

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= (len(self.scores) + 1) * self.preset.steps / self.count:
            self.mark()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self.mark()


def train(
    name: str, seed: int, overrides: Mapping[str, Any] | None = None, marks: int = 4
) -> Result:
    """Train the preset of this name or file on one thread."""
    th.set_num_threads(1)
    th.distributions.Distribution.set_default_validate_args(False)  # A tenth faster.
    preset = load_preset(name, {"seed": seed, **(overrides or {})})
    callbacks, teachers, teaching = agent_building.make_callbacks(preset), [], Stopwatch()
    for callback in callbacks:
        if isinstance(callback, CurriculumCallback):
            teachers += callback.curricula
            callback.on_step = teaching.timed(callback.on_step)
            callback.on_rollout_end = teaching.timed(callback.on_rollout_end)
    scoring, whole = Marks(preset, teachers, marks), Stopwatch()
    with agent_building.opened(agent_building.make_training_env(preset)) as env:
        model = agent_building.make_model(preset, env)
        model.set_logger(Logger(None, []))
        whole.timed(model.learn)(preset.steps, [*callbacks, scoring])
    seconds = whole.seconds - scoring.watch.seconds
    return Result(scoring.scores, model.num_timesteps, seconds, teaching.seconds, teachers)
