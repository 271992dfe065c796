"""Order a list of tasks by what training on each does to the others.

The idea is from "Omni-Thinker" (arXiv 2507.14783), which orders tasks by backward transfer.
"""

import copy
import dataclasses
import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from curriculum_gym.callbacks.evaluation import run_episodes, summarize
from curriculum_gym.callbacks.randomness import isolated
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.core.parameters import Task, check_task, format_task
from curriculum_gym.core.paths import TaskList
from curriculum_gym.drawing import as_png, literal
from curriculum_gym.errors import CurriculumError, check_count, check_number, own_copy, unknown

__all__ = ["Transfer", "greedy_order", "measure_transfer", "measure_transfer_with"]

Array = NDArray[np.float64]
Score = Literal["return", "discounted_return", "success"]

_MOST_LABELLED_TASKS = 12


def greedy_order(matrix: ArrayLike, last: int | None = None) -> list[int]:
    """Take next the task that leaves the rest best off: argmax_i Σ_{j ≠ i} M[i, j].

    Both i and j run over the tasks not taken yet. Ties keep the given order.

    Args:
        matrix: M[i, j], the change on task j from training on task i.
        last: A task to keep for the end. What the others do to it still counts.

    >>> greedy_order([[0, -3, -1], [2, 0, 1], [1, 0, 0]])
    [1, 2, 0]
    """
    changes = np.array(matrix, dtype=np.float64)
    if changes.ndim != 2 or len(changes) != changes.shape[1] or not np.isfinite(changes).all():
        raise CurriculumError("The transfer matrix must be square, and hold finite numbers.")
    np.fill_diagonal(changes, 0.0)
    rest = list(range(len(changes)))
    if last is not None:
        if last not in range(-len(rest), len(rest)):
            raise CurriculumError(
                f"last is a task's index, from 0 to {len(rest) - 1}, not {last!r}."
            )
        last = rest[int(last)]
    order = []
    while rest:
        candidates = [task for task in rest if task != last] or rest
        order.append(max(candidates, key=lambda task: changes[task, rest].sum()))
        rest.remove(order[-1])
    return order


@dataclasses.dataclass(frozen=True, eq=False)
class Transfer:
    """What `measure_transfer` or `measure_transfer_with` found.

    Attributes:
        tasks: The tasks, in the order given.
        score: What was measured.
        before: The checkpoint's score on each task, ``[task]``.
        changes: The score after training less the score before, ``[repeat, trained, measured]``.
    """

    tasks: list[Any]
    score: str
    before: Array
    changes: Array

    @property
    def matrix(self) -> Array:
        """The mean change on task j from training on task i, at ``[i, j]``."""
        return self.changes.mean(axis=0)

    @property
    def stderr(self) -> Array:
        """The standard error of `matrix` over the repeats. NaN if there was only one."""
        if len(self.changes) == 1:
            return np.full_like(self.matrix, np.nan)
        return self.changes.std(axis=0, ddof=1) / np.sqrt(len(self.changes))

    def order(self, last: int | None = None) -> list[Any]:
        """The tasks in `greedy_order`. ``last`` is the index of one to keep for the end."""
        return [self.tasks[index] for index in greedy_order(self.matrix, last)]

    def task_list(self, last: int | None = None) -> TaskList:
        """The `order` as a path, which ends at its target. A name becomes ``{"family": name}``."""
        return TaskList([{"family": x} if isinstance(x, str) else x for x in self.order(last)])

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Draw the matrix, and save it as a PNG if there is a ``path``."""
        figure = _draw(self)
        if path is not None:
            try:
                Path(path).write_bytes(as_png(figure, dpi=110))
            except OSError as error:
                raise CurriculumError(
                    f"Cannot write {path}: {error.strerror}. Check the path."
                ) from None
        return figure


def measure_transfer_with(
    model: Any,
    tasks: Sequence[Any],
    train: Callable[[Any, Any, int], Any],
    score: Callable[[Any, Any], float],
    *,
    repeats: int = 1,
    seed: int = 0,
) -> Transfer:
    """Train a copy of any ``model`` on each task, and measure the change on every task.

    Args:
        model: The checkpoint, or whatever stands for it, such as its folder. It is deep-copied.
        tasks: Two or more of anything, such as the names of families of prompts.
        train: ``train(copy, task, seed)`` trains briefly, and returns the trained model. If it
            returns None, the copy was trained in place.
        score: ``score(model, task)`` gives a number, of which more is better.
        repeats: The trials on each task. Two or more give a standard error.
        seed: The seed of the first repeat.

    >>> def train(skills, task, seed):
    ...     skills["sum"] += 1 if task == "sum" else -1
    >>> measure_transfer_with({"sum": 0, "spell": 0}, ["spell", "sum"], train, dict.get).order()
    ['sum', 'spell']
    """
    if isinstance(tasks, str) or len(tasks := list(tasks)) < 2:
        raise CurriculumError("Give a list of two or more tasks to order.")
    first = check_count("seed", seed, low=0)
    seeds = range(first, first + check_count("repeats", repeats))

    def scores(one: Any) -> Array:
        return np.array([check_number(f"The score on {task}", score(one, task)) for task in tasks])

    def trained(task: Any, seed: int) -> Any:
        result = train(twin := own_copy("The model", model), task, seed)
        return twin if result is None else result

    before = scores(model)
    after = [[scores(trained(task, seed)) for task in tasks] for seed in seeds]
    return Transfer(list(tasks), "score", before, np.array(after) - before)


def measure_transfer(
    model: BaseAlgorithm,
    make_env: Callable[[], gym.Env[Any, Any] | VecEnv],
    tasks: Sequence[Mapping[str, float]] | TaskList,
    steps: int,
    *,
    episodes: int = 10,
    repeats: int = 1,
    score: Score = "return",
    deterministic: bool = True,
    seed: int = 0,
) -> Transfer:
    """Train a copy of ``model`` briefly on each task, and measure the change on every task.

    The model, its env and the global random generators are left as they were. Each trial is a
    fresh ``learn(steps)``: schedules start again, and an off-policy agent starts with an empty
    buffer, whose warm-up is cut to a quarter of the steps.

    Args:
        model: The checkpoint: any SB3 agent. Its ``VecNormalize`` is copied with it.
        make_env: Returns a new env with a `CurriculumWrapper`, or a ``VecEnv`` of them.
        tasks: Two or more tasks with the same names.
        steps: The timesteps of each trial.
        episodes: The evaluation episodes on each task. They have the same seeds every time.
        repeats: The trials on each task. Two or more give a standard error.
        score: The mean ``"return"``, ``"discounted_return"`` or ``"success"``.
        deterministic: Whether to evaluate the policy's most likely action.
        seed: The seed of the first repeat.
    """
    points = (tasks if isinstance(tasks, TaskList) else TaskList(tasks)).points
    steps, episodes = check_count("steps", steps), check_count("episodes", episodes)
    seed = check_count("seed", seed, low=0)
    if score not in get_args(Score):
        raise unknown("score", score, get_args(Score))

    with isolated(model, seed), closing(_vectorised(make_env, model.n_envs)) as env:
        parameters = env_parameters(env)
        if not parameters:
            raise CurriculumError(
                "make_env returned an env that takes no tasks. Wrap it in a CurriculumWrapper."
            )
        checked = [check_task(parameters, point) for point in points]
        # An agent holds envs, which cannot be deep-copied, so None stands for the checkpoint.
        start = _copy(model, env)
        found = measure_transfer_with(
            None,
            checked,
            lambda _, task, seed: _trained(model, env, task, steps, seed),
            lambda agent, task: _score(agent or start, env, task, episodes, score, deterministic),
            repeats=repeats,
            seed=seed,
        )
    return dataclasses.replace(found, score=score)


def _vectorised(make_env: Callable[[], Any], n_envs: int) -> VecEnv:
    if not callable(make_env):
        raise CurriculumError(
            "make_env must be a function that returns a new env, like lambda: gym.make(...), so "
            "that your own env keeps its task."
        )
    first = make_env()
    if isinstance(first, VecEnv):
        return first.venv if isinstance(first, VecNormalize) else first
    return DummyVecEnv([lambda: first, *[make_env] * (n_envs - 1)])


def _copy(model: BaseAlgorithm, env: VecEnv) -> BaseAlgorithm:
    normalizer = copy.deepcopy(model.get_vec_normalize_env())  # The copy has no env.
    if normalizer:
        normalizer.set_venv(env)
    file = io.BytesIO()
    model.save(file)
    try:
        twin = type(model).load(file, normalizer or env, device=model.device, verbose=0)
    except ValueError as error:
        raise CurriculumError(f"{error}. Have make_env build the model's own env.") from None
    twin.set_logger(Logger(None, []))
    return twin


def _trained(model: BaseAlgorithm, env: VecEnv, task: Task, steps: int, seed: int) -> BaseAlgorithm:
    env.env_method("pin_task", task)
    twin = _copy(model, env)
    if hasattr(twin, "learning_starts"):
        twin.learning_starts = min(twin.learning_starts, steps // 4)
    twin.set_random_seed(seed)
    return twin.learn(steps)


def _score(
    agent: BaseAlgorithm, env: VecEnv, task: Task, episodes: int, score: str, deterministic: bool
) -> float:
    env.env_method("pin_task", task)
    summary = summarize(run_episodes(agent, env, episodes, deterministic=deterministic))
    if score not in summary:
        raise CurriculumError("The env reports no info['is_success']. Use score='return'.")
    return summary[score]


def _draw(transfer: Transfer) -> Figure:
    matrix, stderr, tasks = transfer.matrix, transfer.stderr, transfer.tasks
    if all(isinstance(task, Mapping) and task.keys() == tasks[0].keys() for task in tasks):
        varying = [key for key in tasks[0] if any(one[key] != tasks[0][key] for one in tasks)]
        tasks = [format_task({key: task[key] for key in varying or task}) for task in tasks]
    labels = [literal(str(task)) for task in tasks]
    side = min(2.5 + 0.65 * len(tasks), 12) + 0.05 * max(map(len, labels))
    figure = Figure((side + 1.2, side), layout="compressed")
    axes = figure.add_subplot()
    limit = np.abs(matrix).max() or 1.0
    image = axes.imshow(matrix, cmap="RdBu", vmin=-limit, vmax=limit)
    figure.colorbar(image, label=f"change in {transfer.score.replace('_', ' ')}")
    axes.set_xticks(range(len(tasks)), labels, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(tasks)), labels)
    axes.set(xlabel="measured on", ylabel="trained on")
    axes.set_title("Transfer between tasks", loc="left", fontsize=11)
    if len(tasks) <= _MOST_LABELLED_TASKS:
        places = max(1 - int(np.floor(np.log10(limit))), 0)
        for (row, column), change in np.ndenumerate(matrix):
            error = stderr[row, column]
            text = f"{change:+z.{places}f}" + ("" if np.isnan(error) else f"\n± {error:.{places}f}")
            colour = "white" if abs(change) > 0.6 * limit else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    return figure
