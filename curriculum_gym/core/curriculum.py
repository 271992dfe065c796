"""The curriculum: one progress value, moved along a path by a pace, under gates."""

import dataclasses
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from curriculum_gym.core.gates import Gate, Verdict
from curriculum_gym.core.meter import PathMeter, meter_for
from curriculum_gym.core.paces import Pace
from curriculum_gym.core.parameters import TEMPERATURE, Task, format_task
from curriculum_gym.core.parts import MAX_MIX, Feedback, Part, Setting
from curriculum_gym.core.path_index import PathIndex, PathPool
from curriculum_gym.core.paths import TaskList, Waypoints, evenly
from curriculum_gym.core.samplers import Sampler, Uniform
from curriculum_gym.core.stalls import StallWatch
from curriculum_gym.core.teacher import STATE_FORMAT, Mix, Teacher, digest
from curriculum_gym.errors import CurriculumError, CurriculumWarning, own_copy


class Curriculum(Teacher):
    """The teacher for a path that you know: it moves a task from its start to its target.

    The pace proposes a step, the most cautious gate wins, and the sampler spreads episodes over
    the tasks reached so far. The parts are copied, so they can be used in several curricula.

    Args:
        path: Where the task goes.
        pace: How fast. With none, the whole path is open to the sampler from the start.
        gates: What must hold for progress to advance.
        sampler: Which task an episode gets. By default, always the frontier.

    Attributes:
        progress: How far along the path the frontier is, from 0 to 1.
        holding: The gate that is closed, if any.

    >>> import curriculum_gym as cg
    >>> course = cg.Curriculum(cg.Line(g=(2, 10)), cg.Constant(steps=1000))
    >>> course.prepare(cg.Setting([cg.Parameter("g", 1, 12, 10)]))
    >>> course.update(cg.Feedback(steps=250))
    >>> course.progress, course.task
    (0.25, {'g': 4.0})
    """

    def __init__(
        self,
        path: Waypoints,
        pace: Pace | None = None,
        gates: Sequence[Gate] = (),
        sampler: Sampler | None = None,
    ) -> None:
        gates = [gates] if isinstance(gates, Gate) else list(gates)
        _check_parts(path, pace, gates, sampler)
        self.path = own_copy("A path", path)
        self.pace = own_copy("A pace", pace)
        self.gates = [own_copy("A gate", gate) for gate in gates]
        self.sampler = own_copy("A sampler", sampler)
        self.progress = 0.0 if pace else 1.0
        self.holding: Gate | None = None
        self._fresh_states = [part.state_dict() for part in self._parts]
        self._stalls = StallWatch(self.gates, Setting(()), staged=False)
        self._pool: PathPool | None = None
        self._is_mastered = False
        self.needs_entropy = any(gate.needs_entropy for gate in gates)
        self.boosts = any(gate.boosts for gate in gates)
        self.varies_by_episode = sampler is not None
        judges = [part for part in self._parts if hasattr(part, "min_return")]
        self._rules = [(getattr(part, "success", None), part.min_return) for part in judges]
        self.success, self.min_return = self._rules[0] if self._rules else (None, None)
        self.needs_success = (None, None) in self._rules
        self._meter: PathMeter | None = None

    @classmethod
    def independent(
        cls,
        path: Waypoints,
        pace: Pace,
        gates: Sequence[Gate] = (),
        sampler: Sampler | None = None,
    ) -> list["Curriculum"]:
        """One curriculum for each parameter of ``path``, each behind its own copy of the gates.

        An episode draws each parameter separately: by default at its frontier half of the time,
        and else from the range reached so far. A gate counts only the episodes in which its own
        parameter was at the frontier.
        """
        columns = [{name: [point[name] for point in path.points]} for name in path.names]
        return [
            cls(path.through(column), pace, gates, sampler or Uniform(frontier=0.5))
            for column in columns
        ]

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        """The parameters that it moves."""
        return self.path.names

    @property
    def task(self) -> Task:
        """The frontier: the task at the current progress."""
        return self.path.task(self.progress)

    @property
    def target(self) -> Task:
        """The task at the end of the path, on which agents are evaluated."""
        return self.path.task(1.0)

    @property
    def targets(self) -> list[Task]:  # type: ignore[override]
        """The target, as the list that every teacher has."""
        return [self.target]

    @property
    def needs_episodes(self) -> bool:  # type: ignore[override]
        """Whether `update` has any use for finished episodes."""
        return bool(self.gates or self.sampler) or bool(self.pace and self.pace.needs_episodes)

    @property
    def needs_samples(self) -> bool:  # type: ignore[override]
        """Whether the pace cannot work without each step's rewards and forces."""
        return bool(self.pace and self.pace.needs_friction)

    @property
    def needs_forces(self) -> bool:  # type: ignore[override]
        """Whether the samples must include the forces on the reward weights."""
        return self._meter is not None and self._meter.needs_forces

    def prepare(self, setting: Setting) -> None:
        """Start from the beginning in ``setting``. Refuses a combination that cannot work."""
        self._check_needs(setting)
        self.path.prepare(setting.parameters)
        for name in self.path.unordered() if self.pace else ():
            raise CurriculumError(
                f"The choices of {name} have no order, so no path runs from one to another. List "
                "them in a TaskList, or leave out the pace, so that a sampler draws from them all."
            )
        self._setting = setting
        for part, state in zip(self._parts, self._fresh_states, strict=True):
            part.load_state_dict(state)
        if self.pace:
            self.pace.prepare(setting, earned=any(gate.judges_episodes for gate in self.gates))
        stages = self.pace.stops if self.pace else None
        for gate in self.gates:
            gate.prepare(setting, staged=stages is not None)
        self._lay_out(stages)
        self._meter = meter_for(self.path, self.pace, setting)
        self._stalls = StallWatch(self.gates, setting, staged=stages is not None)
        self._is_mastered = self._is_restored = False
        self.holding = None
        self._move_to(0.0 if self.pace else 1.0)
        if self._pool:
            self._pool.follow(self.progress, self._reached())

    def update(self, feedback: Feedback) -> None:
        """Take in what happened since the last update, and move if the gates allow."""
        self._prepared()
        if feedback.episodes:
            feedback = dataclasses.replace(feedback, episodes=self._index.locate(feedback.episodes))
        for part in self._parts:
            part.observe(feedback)
        if self._meter:
            self._meter.observe(feedback)
        if self.pace and feedback.steps:
            self._step(self.pace, feedback.steps)
        if self._pool:
            self._pool.follow(self.progress, self._reached())
            self._pool.update(feedback)

    def mix(self) -> Mix:
        """The tasks that new episodes should draw from. The last is the frontier."""
        frontier = self.task
        if self.sampler is None:
            return Mix([frontier], [1.0])
        count, tasks = self._reached(), self._index.tasks
        if self._pool and (count > MAX_MIX or self._index.has_cells):
            pool, kept = self._pool.pool, self._pool.frontier_share
            return Mix([*pool, frontier], [(1 - kept) / len(pool)] * len(pool) + [kept])
        chances = self.sampler.probabilities(count)
        return Mix([*map(dict, tasks[: count - 1]), frontier], chances.tolist())

    def obstacle(self) -> str | None:
        """Where the frontier stands and what holds it; None once it has passed at the target."""
        if self.progress == 1:
            judges = [] if self._is_mastered else [g for g in self.gates if g.judges_episodes]
            if not (closed := next((g for g in judges if g.verdict(1) < Verdict.ADVANCE), None)):
                return None
            kind = type(closed).__name__
            return f"It teaches the target, but {kind} has not opened there: {closed.reason()}"
        parameters = self._setting.parameters if self._setting else ()
        place = f"{self.progress:.0%} ({format_task(self.task, parameters)})"
        if self.holding:
            return f"{type(self.holding).__name__} holds it at {place}: {self.holding.reason()}"
        return f"It is at {place}, and still moving. Train for longer, or quicken the pace."

    def temperature_factor(self) -> float:
        """The product of the gates' boosts."""
        return math.prod(gate.temperature_factor() for gate in self.gates)

    def identity(self) -> Any:
        """The path's points."""
        return self.path.points

    def logs(self) -> dict[str, float]:
        """Progress, friction, and what the parts report. ``held_by`` counts gates from 1."""
        values = {"progress": self.progress}
        if self.gates:
            values["held_by"] = self.gates.index(self.holding) + 1 if self.holding else 0
        if self._meter:
            values |= self._meter.logs(self.progress)
        for part in self._parts:
            logged = part.logs()
            # A second gate of one kind logs success_rate_2, and so on.
            twins = [other for other in self.gates if type(other) is type(part)]
            suffix = f"_{twins.index(part) + 1}" if part in twins[1:] else ""
            values |= {name + suffix: value for name, value in logged.items()}
        return values | self._stalls.logs()

    def state_dict(self) -> dict[str, Any]:
        """Everything that has changed since `prepare`, as versioned, plain JSON data."""
        return {
            "format": STATE_FORMAT,
            "layout": self._layout(),
            "progress": self.progress,
            "identity": digest(self.identity()),
            "mastered": self._is_mastered,
            "holding": self.gates.index(self.holding) if self.holding else None,
            **self._stalls.state_dict(),
            "parts": [part.state_dict() for part in self._parts],
            "pool": self._pool.state_dict() if self._pool else None,
            "recent": self._index.recent() if self._setting else [],
            "meter": self._meter.state_dict() if self._meter else None,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. Call `prepare` first."""
        self._prepared()
        is_listed = isinstance(self.path, TaskList) or (self.pace and self.pace.stops)
        if "pool" not in state and self._pool and self.sampler and not is_listed:
            # The first release cut a range of over 1,000 whole numbers into bins.
            self._lay_out(evenly(self.sampler.bins))
        self._check_state(state)
        state = self.state_dict() | dict(state)  # That release lacked some of the keys.
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        if self._meter and state["meter"]:
            self._meter.load_state_dict(state["meter"])
        self._stalls.load_state_dict(state)
        self._is_mastered, self._is_restored = state["mastered"], True
        self.holding = None if state["holding"] is None else self.gates[state["holding"]]
        self._index.forget()
        self._index.recall(state["recent"])
        self._move_to(state["progress"])
        # The pool of an earlier release has no format. It is only a sample, so it is drawn anew.
        if self._pool and "format" in (state["pool"] or {}):
            self._pool.load_state_dict(state["pool"])
        elif self._pool:
            self._pool.reached = (self.progress, self._reached())
            self._pool.renew(self._pool.every)

    def _step(self, pace: Pace, steps: int) -> None:
        before = self.progress
        verdicts = self._stalls.verdicts(before, steps)
        verdict = min(verdicts, default=Verdict.ADVANCE)
        closed = verdict == Verdict.RETREAT or (verdict == Verdict.HOLD and before < 1)
        self.holding = self.gates[verdicts.index(verdict)] if closed else None
        self._is_mastered = before == 1 and (self._is_mastered or verdict == Verdict.ADVANCE)

        friction = self._meter.friction(before) if self._meter else None
        is_held = verdict == Verdict.HOLD and not self._is_mastered
        gate = self.gates[verdicts.index(verdict)] if is_held else None
        failed = self._stalls.failed_steps(steps, gate if gate and gate.judges_episodes else None)
        if verdict == Verdict.RETREAT:
            self._move_to(pace.retreat(before, steps))
        elif verdict == Verdict.ADVANCE and before < 1:
            self._move_to(pace.advance(before, steps, friction))
        elif failed:
            self._move_to(pace.hold(before, failed))
        if self._meter and friction is not None:
            self._meter.add_work(friction, self.progress - before, steps)
        if self._stalls.is_news(self.progress, steps, self.holding):
            warnings.warn(
                f"The curriculum has gained no ground in {self._stalls.stalled:,} steps. "
                f"{self.obstacle()}",
                CurriculumWarning,
                stacklevel=3,
            )

    def _lay_out(self, stops: Sequence[float] | None) -> None:
        setting, self._pool = self._prepared(), None
        self._index = PathIndex(self.path, stops, self.sampler, setting.n_envs)
        if not self.sampler:
            return
        self.sampler.setting = setting
        self.sampler.prepare(len(self._index.tasks))
        if self._index.has_cells or len(self._index.tasks) > MAX_MIX:
            self._pool = PathPool(self._index, self.sampler, is_gated=bool(self.gates))
            self._pool.prepare(setting)

    def _reached(self) -> int:
        """How many of the path's tasks the sampler may choose from."""
        self._prepared()
        return self._index.index(self.progress, self.task) + 1

    def _success_keys(self) -> list[str | None]:
        return [key for key, least in self._rules if least is None and not callable(key)]

    @property
    def _parts(self) -> list[Part]:
        return [part for part in (self.pace, *self.gates, self.sampler) if part is not None]

    def _layout(self) -> list[Any]:
        count = [len(self._index.tasks)] if self.sampler and self._prepared() else []
        return [*sorted(self.names), *(type(part).__name__ for part in self._parts), *count]

    def _move_to(self, progress: float) -> None:
        self.progress = min(max(float(progress), 0.0), 1.0)
        if self.needs_episodes:
            self._index.move_frontier(self.progress, self.task)


def _check_parts(path: object, pace: object, gates: Sequence[object], sampler: object) -> None:
    if not isinstance(path, Waypoints):
        raise CurriculumError(
            f"The path must be a Line, Waypoints or TaskList, not {path!r}. If you know only the "
            "target, use Pathfinder(target) in place of a Curriculum."
        )
    if not isinstance(pace, Pace | None):
        raise CurriculumError(f"The pace must be like Constant() or Stages(8), not {pace!r}.")
    for gate in gates:
        if not isinstance(gate, Gate):
            raise CurriculumError(f"A gate must be like SuccessGate(0.8), not {gate!r}.")
    if not isinstance(sampler, Sampler | None):
        raise CurriculumError(f"The sampler must be like Rehearse() or Uniform(), not {sampler!r}.")
    if pace is None and (gates or sampler is None):
        raise CurriculumError(
            "This curriculum needs a pace, such as Constant() or Stages(8). Only one with a "
            "sampler and no gates can do without."
        )
    if sampler is not None and TEMPERATURE.name in path.names:
        raise CurriculumError(
            "An agent has one temperature, so a sampler cannot vary it by episode. Give the "
            "temperature a curriculum of its own."
        )
