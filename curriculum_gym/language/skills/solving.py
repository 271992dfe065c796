"""The loop in which a teacher picks tasks, and a solver fills the library with their solutions."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from curriculum_gym import Driver, Episode
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.errors import CurriculumError, check_count, check_number
from curriculum_gym.language.skills.chat_model import ChatModel
from curriculum_gym.language.skills.library import SkillLibrary
from curriculum_gym.language.skills.recall import Recall
from curriculum_gym.language.skills.search import Search
from curriculum_gym.language.skills.trial import Reader, Trial
from curriculum_gym.teachers.specs import Curricula, as_curricula


def solve(
    library: SkillLibrary,
    env: gym.Env[Any, Any],
    solver: Search | Recall | ChatModel,
    tasks: int = 1,
    *,
    teacher: Curricula | None = None,
    steps: int = 50_000,
    situation: Reader | None = None,
    min_return: float | None = None,
    success: Success | None = None,
    seed: int | None = None,
) -> list[Episode]:
    """Work through tasks with what the library holds, and store what is learnt.

    Args:
        library: Where skills are looked up and stored.
        env: Any Gymnasium env. A teacher needs it inside a `CurriculumWrapper`.
        solver: Where new skills come from.
        tasks: How many tasks to work on. Each is a reset with a seed of its own.
        teacher: Picks each task, and hears of its last episode.
        steps: The most steps of the env for one task, replays included.
        situation: ``fn(env.unwrapped, observation)`` gives the numbers or the text to store
            skills under. By default it is the observation.
        min_return: An episode succeeds if its return is at least this. By default, the env's
            ``info["is_success"]`` decides.
        success: Another key of an episode's last ``info``, or a function of the `Episode`.
        seed: The first task's seed. Each later task has the next number.

    Returns:
        Each task's last episode. Its ``success`` says whether the task was solved, and its
        ``info["steps"]`` how many steps the task took in all.
    """
    if not isinstance(solver, Search | Recall | ChatModel):
        raise CurriculumError(f"solver is a Search(), Recall() or ChatModel(...), not {solver!r}.")
    if not isinstance(env, gym.Env):
        raise CurriculumError(f"solve needs one Gymnasium env, not a {type(env).__name__}.")
    min_return = None if min_return is None else check_number("min_return", min_return)
    success = check_success(success, min_return)
    judge = partial(Episode.succeeded, min_return=min_return, success=success)
    seed = int(np.random.default_rng().integers(2**30)) if seed is None else seed
    first, steps = check_count("seed", seed, 0), check_count("steps", steps)
    driver, episodes = _driver(env, teacher, first), []
    for number in range(check_count("tasks", tasks)):
        driver.publish(lambda method, *values: env.get_wrapper_attr(method)(*values))
        trial = Trial(env, first + number, steps, situation, judge)
        solver._solve(library, trial)
        episodes.append(trial.outcome())
        driver.hear(episodes[-1:], trial.steps)
    return episodes


def _driver(env: gym.Env[Any, Any], teacher: Curricula | None, seed: int) -> Driver:
    if teacher is None:
        return Driver([], [])
    if not env.has_wrapper_attr("get_parameters"):
        raise CurriculumError(
            "A teacher needs an env with parameters to move. Wrap it in CurriculumWrapper."
        )
    if env.get_wrapper_attr("curricula"):
        raise CurriculumError("The env drives a curriculum of its own. Give it only to solve.")
    return Driver(as_curricula(teacher), env.get_wrapper_attr("get_parameters")(), seed=seed)
