"""The driver: it stands between teachers and every loop that runs episodes."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.arrays import env_indices, one_for_each
from curriculum_gym.core.assignment import Assignment
from curriculum_gym.core.order import IDLE, StartOrder
from curriculum_gym.core.parameters import Parameter, Task, declare, weight_names
from curriculum_gym.core.parts import Episode, Feedback, Setting
from curriculum_gym.core.plain import from_plain, to_plain
from curriculum_gym.core.publishing import Offer
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import (
    check_disjoint,
    combined_boost,
    combined_targets,
    log_values,
)
from curriculum_gym.errors import CurriculumError, check_count, check_format, unknown

STATE_FORMAT = 1
_MOST_ENVS = 1_000_000


class Driver:
    """Runs teachers for any loop: `ask` for the tasks of new episodes, and `tell` how they went.

    Teachers hear of episodes in the order in which they began, so that what they judge is a fair
    sample however wide the batch is. A teacher whose state has just been loaded goes on from it,
    and any other starts afresh.

    Args:
        teachers: One teacher, or several that move different parameters. They change in place.
        parameters: Each one's ``(low, high)``, its ``{"choices": [...]}`` or a mapping of its
            fields; or a list of `Parameter`.
        n_envs: How many episodes run at once.
        horizon: The timesteps that training will take, over all envs.
        seed: Seeds the teachers and the draws.
        **offers: The other fields of `Setting`, for a loop that has more to offer.

    >>> import curriculum_gym as cg
    >>> course = cg.Curriculum(cg.Line(gap=(0.1, 2)), cg.Stages(2), [cg.SuccessGate(window=4)])
    >>> driver = cg.Driver(course, parameters={"gap": (0.1, 2.0)}, n_envs=4)
    >>> driver.ask([0, 1, 2, 3])["gap"]
    array([0.1, 0.1, 0.1, 0.1])
    >>> driver.tell([0, 1, 2, 3], returns=[1, 1, 1, 1], lengths=[9, 7, 8, 9], success=[True] * 4)
    >>> driver.ask([0, 1])["gap"]
    array([2., 2.])
    """

    def __init__(
        self,
        teachers: Teacher | Sequence[Teacher],
        parameters: Mapping[str, Any] | Sequence[Parameter],
        n_envs: int = 1,
        horizon: int | None = None,
        seed: int = 0,
        **offers: Any,
    ) -> None:
        given: Any = teachers if isinstance(teachers, list | tuple) else [teachers]
        self.teachers: list[Teacher] = list(given)
        for one in self.teachers:
            if not isinstance(one, Teacher):
                raise CurriculumError(
                    f"Give a teacher, like Pathfinder({{'g': 10}}), or a list of them, not {one!r}."
                )
        for name in offers.keys() - {field.name for field in dataclasses.fields(Setting)}:
            raise unknown("argument", name, ["n_envs", "horizon", "seed"])
        self.setting = Setting(
            _declared(parameters),
            None if horizon is None else check_count("horizon", horizon),
            seed=check_count("seed", seed, low=0),
            n_envs=check_count("n_envs", n_envs, most=_MOST_ENVS),
            **{"has_steps": False, **offers},
        )
        self._prepare()
        teachers = self.teachers
        self.needs_value_errors = any(one.needs_value_errors for one in teachers)
        self.needs_episodes = self.needs_value_errors or any(one.needs_episodes for one in teachers)
        self.needs_samples = any(one.needs_samples for one in teachers)
        self.needs_entropy = any(one.needs_entropy for one in teachers)
        has_weights = bool(weight_names(self.setting.parameters))
        self.needs_forces = has_weights and any(one.needs_forces for one in teachers)

    @property
    def targets(self) -> list[Task]:
        """The tasks to score an agent on."""
        return combined_targets(self.teachers)

    def ask(self, env_ids: Any) -> dict[str, NDArray[Any]]:
        """Start an episode in each of these envs, and return each parameter's values for them.

        ``env_ids`` are ids, a slice, a mask, or None for all. A choice comes as its index. An
        episode that an env was still in is given up, and no teacher hears of it.
        """
        ids = env_indices(env_ids, self.setting.n_envs)
        self._rows[ids] = rows = self._on_offer().deal(self._rng, len(ids), self.setting.n_envs)
        self._order.begin(ids.tolist())
        return self._columns(rows)

    def tell(
        self,
        env_ids: Any,
        *,
        returns: Any,
        lengths: Any,
        success: Any = None,
        infos: Sequence[Mapping[str, Any]] | None = None,
        steps: int | None = None,
    ) -> None:
        """Report the episodes that have ended in these envs. If it is refused, nothing changes.

        Args:
            env_ids: As for `ask`.
            returns: Each episode's undiscounted, unnormalised return.
            lengths: Its number of steps.
            success: Whether it succeeded, if that is known.
            infos: Its last ``info``, for teachers that read one.
            steps: The timesteps taken since the last call, over all envs. By default, the sum
                of the lengths, which leaves out the episodes under way.
        """
        ids = env_indices(env_ids, self.setting.n_envs)
        envs = ids.tolist()
        for env in (env for env in envs if self._order.tickets[env] == IDLE):
            raise CurriculumError(
                f"Env {env} has no episode under way. Call ask for it first, and tell only once."
            )
        episodes = _episodes(ids, self._tasks(self._rows[ids]), returns, lengths, success, infos)
        for teacher in self.teachers:
            teacher._check_episodes(episodes)
        steps = sum(one.length for one in episodes) if steps is None else steps
        steps = check_count("steps", steps, low=0)
        self.hear(self._order.end(envs, episodes), steps)

    def draw(self, count: int, rng: np.random.Generator) -> list[Task]:
        """Tasks for a loop that runs whole batches, and reports to `hear`. It changes nothing."""
        return self._tasks(self._on_offer().deal(rng, count))

    def hear(self, episodes: Sequence[Episode], steps: int, **readings: Any) -> None:
        """Teach from a fair sample, such as a whole batch, and the other fields of `Feedback`.

        An episode whose info holds a true ``unscored`` says nothing of the agent, and is left out.
        """
        scored = [one for one in episodes if not one.info.get("unscored")]
        feedback = Feedback(steps, episodes=scored, **readings)
        self._is_fresh = False
        for teacher in self.teachers:
            teacher.update(feedback)
            teacher._is_restored = False

    def publish(self, call: Callable[..., object]) -> None:
        """Send changes to envs that draw for themselves, by ``call(method, *arguments)``."""
        for offer in self._offers:
            offer.send(call, to="envs")

    def reseed(self, seed: int) -> None:
        """Start again with an env's first seed mixed in, unless there is anything to lose."""
        if self._is_fresh and not any(teacher._is_restored for teacher in self.teachers):
            mixed = np.random.SeedSequence([self.setting.seed, seed]).generate_state(1)
            self._prepare(int(mixed[0]))

    def tasks(self) -> list[Task]:
        """Each teacher's `Teacher.task`."""
        return [offer.task() for offer in self._offers]

    def boost(self) -> float:
        """The factor by which the agent's entropy bonus should be raised for now."""
        return combined_boost(self.teachers)

    def logs(self) -> dict[str, float]:
        """What is taught now, and what the teachers report, under keys like ``curriculum/g``."""
        return log_values(self.teachers, self.tasks())

    def state_dict(self) -> dict[str, Any]:
        """The teachers, the draws and the episodes under way, as versioned, plain JSON data."""
        order = self._order
        held = {place: one and _stored(one) for place, one in order.held.items()}
        loop = [self._rows, self._on_offer().decks, order.tickets, order.issued, order.passed, held]
        return {
            "format": STATE_FORMAT,
            "teachers": self.states(),
            "rng": to_plain(self._rng),
            "layout": self._layout(),
            "loop": to_plain(loop),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. With another ``n_envs``, the episodes under way are lost."""
        if not isinstance(state, Mapping) or "loop" not in state:
            raise CurriculumError("That is no driver's state. Give what state_dict() returned.")
        check_format("The saved driver", state["format"], STATE_FORMAT)
        self.load_states(state["teachers"])
        self._start_loop(from_plain(state["rng"]))
        if state["layout"] == self._layout():
            order, assignment = self._order, self._on_offer()
            loop = from_plain(state["loop"])
            self._rows, assignment.decks, order.tickets, order.issued, order.passed, held = loop
            order.held = {place: one and Episode(**one) for place, one in held.items()}

    def states(self) -> list[dict[str, Any]]:
        """Each teacher's state, for a loop that resets its envs when it resumes."""
        return [teacher.state_dict() for teacher in self.teachers]

    def load_states(self, states: Sequence[Mapping[str, Any]]) -> None:
        """Go on from `states`. If one is refused, every teacher stays as it was."""
        if len(states) != len(self.teachers):
            raise CurriculumError("This state is of other curricula. Use those that saved it.")
        before = self.states()
        try:
            self._load(states)
        except CurriculumError:
            self._load(before)
            raise
        self._is_fresh = False

    def _load(self, states: Sequence[Mapping[str, Any]]) -> None:
        for teacher, state in zip(self.teachers, states, strict=True):
            teacher.load_state_dict(state)
            teacher._is_restored = False

    def _prepare(self, seed: int | None = None) -> None:
        setting = self.setting if seed is None else dataclasses.replace(self.setting, seed=seed)
        self._is_fresh = not any(teacher._is_restored for teacher in self.teachers)
        for teacher in self.teachers:
            teacher._start(setting)
        check_disjoint([teacher.names for teacher in self.teachers])
        self._start_loop(np.random.default_rng(setting.seed))

    def _start_loop(self, rng: np.random.Generator) -> None:
        parameters, n_envs = self.setting.parameters, self.setting.n_envs
        self._offers = [Offer(teacher, self.setting) for teacher in self.teachers]
        self._rng, self._assignment, self._order = rng, Assignment(parameters), StartOrder(n_envs)
        self._rows = np.zeros((n_envs, len(parameters)))

    def _layout(self) -> list[Any]:
        return [self.setting.n_envs, *self._assignment.task]

    def _on_offer(self) -> Assignment:
        for offer in self._offers:
            offer.send(lambda method, *given: getattr(self._assignment, method)(*given), to="ask")
        return self._assignment

    def _columns(self, rows: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
        pairs = zip(self.setting.parameters, rows.T, strict=True)
        return {
            one.name: column.astype(np.int64 if one.integer else float) for one, column in pairs
        }

    def _tasks(self, rows: NDArray[np.float64]) -> list[Task]:
        columns = self._columns(rows)
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        return list(map(dict, map(zip, itertools.repeat(columns), values)))


def _declared(parameters: Any) -> list[Parameter]:
    if isinstance(parameters, Mapping):
        return [declare(name, spec) for name, spec in parameters.items()]
    if not isinstance(parameters, Collection) or not all(
        isinstance(one, Parameter) for one in parameters
    ):
        raise CurriculumError(
            f"parameters maps names to bounds, like {{'gap': (0.1, 2.0)}}, not {parameters!r}."
        )
    return list(parameters)


def _episodes(
    ids: NDArray[np.intp], tasks: list[Task], returns: Any, lengths: Any, success: Any, infos: Any
) -> list[Episode]:
    totals = one_for_each("returns", returns, ids).astype(float)
    steps = one_for_each("lengths", lengths, ids)
    for wrong in steps[(steps < 1) | (steps % 1 != 0)]:
        raise CurriculumError(f"lengths counts each episode's steps, so it cannot hold {wrong}.")
    if infos is None:
        infos = [{} for _ in tasks]
    is_list = isinstance(infos, Collection) and all(isinstance(one, Mapping) for one in infos)
    if not is_list or len(infos) != len(ids):
        raise CurriculumError(f"infos must be a list of {len(ids)} dicts, one for each env named.")
    if success is not None:
        won = one_for_each("success", success, ids)
        for wrong in won[(won != 0) & (won != 1)]:
            raise CurriculumError(
                f"success must be true or false, not {wrong}. Compare it with a threshold first."
            )
        infos = [
            {**info, "is_success": one}
            for info, one in zip(infos, (won == 1).tolist(), strict=True)
        ]
    else:
        infos = list(map(dict, infos))  # They are heard later, and the loop may reuse its own.
    return list(map(Episode.ended, tasks, totals.tolist(), steps.astype(int).tolist(), infos))


def _stored(episode: Episode) -> dict[str, Any]:
    """An episode's fields, less what JSON cannot hold of its info."""
    kinds = bool | int | float | str | np.generic
    info = {key: value for key, value in episode.info.items() if isinstance(value, kinds)}
    fields = ("task", "total_reward", "success", "length")
    return {name: getattr(episode, name) for name in fields} | {"info": info}
