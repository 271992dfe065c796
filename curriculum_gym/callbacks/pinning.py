"""Put an evaluation env on the target task."""

from collections.abc import Sequence
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.callbacks.recording import all_callbacks, env_parameters
from curriculum_gym.core.assignment import check_mix
from curriculum_gym.core.parameters import Task, check_task, held_out
from curriculum_gym.core.parts import MAX_MIX
from curriculum_gym.core.task_sets import sample
from curriculum_gym.errors import CurriculumError
from curriculum_gym.wrappers.probe import takes_tasks


def pin_stock_evaluations(callback: BaseCallback, targets: Sequence[Task]) -> None:
    """Have every stock ``EvalCallback`` beside ``callback`` draw its episodes from ``targets``."""
    targets = sample(targets, MAX_MIX)
    for other in all_callbacks(callback):
        if isinstance(other, EvalCallback):
            pin_task(other.eval_env, targets[0], callback.training_env)
            if len(targets) > 1:
                shares = [1 / len(targets)] * len(targets)
                mix = check_mix(held_out(env_parameters(other.eval_env)), targets, shares)
                other.eval_env.env_method("set_mix", mix, shares)


def pin_task(eval_env: VecEnv, task: Task, training_env: VecEnv) -> None:
    """Give an evaluation env the target ``task``, checking it in this process first."""
    if not task:
        return
    if not takes_tasks(eval_env):
        raise CurriculumError(
            "The evaluation env has no CurriculumWrapper, so it cannot be given the target task. "
            "Wrap it as the training env is. If it is the target already, pass "
            "pin_evaluation=False to the curriculum's callback."
        )
    check_separate(eval_env, training_env)
    eval_env.env_method("pin_task", check_task(held_out(env_parameters(eval_env)), task))


def check_separate(eval_env: VecEnv, training_env: VecEnv) -> None:
    """Refuse to evaluate in an env that is in the middle of a training episode."""
    if not _bare_envs(eval_env).isdisjoint(_bare_envs(training_env)):
        raise CurriculumError(
            "The evaluation env is the training env, so each would disturb the other's episodes "
            "and tasks. Make a second env for evaluation."
        )


def _bare_envs(env: VecEnv) -> set[int]:
    inner: Any = env.unwrapped
    return {id(one.unwrapped) for one in getattr(inner, "envs", [inner])}
