"""Paces: how fast progress moves while the gates are open."""

import bisect
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from curriculum_gym.core.parts import Feedback, Part, Setting
from curriculum_gym.core.paths import MAX_STOPS, evenly
from curriculum_gym.errors import (
    CurriculumError,
    CurriculumWarning,
    check_count,
    check_positive,
    unknown,
)

MAX_SPEED_RATIO = 3.0
MOST_HALVINGS = 6


class Pace(Part):
    """Proposes the next progress value. It is asked only when the gates allow the move.

    Attributes:
        stops: The only progress values that it rests at, if it moves in jumps.
        window: The timesteps over which friction is measured.
        force: ``"reward"`` to measure the reward's friction in place of the path's.
        needs_friction: Whether `advance` cannot work without a friction estimate.
        needs_episodes: Whether `observe` reads ``feedback.episodes``.
    """

    stops: list[float] | None = None
    window: int = 5000
    force: str | None = None
    needs_friction: bool = False
    needs_episodes: bool = False

    def prepare(self, setting: Setting, earned: bool) -> None:
        """Fit the pace to the run. ``earned`` says that a gate makes the agent earn each move."""

    def advance(self, progress: float, steps: int, friction: float | None) -> float:
        """The progress after ``steps`` more timesteps, given the friction λ′ᵀζλ′ on the path."""
        raise NotImplementedError

    def retreat(self, progress: float, steps: int) -> float:
        """The progress after ``steps`` timesteps of backing off."""
        raise NotImplementedError

    def hold(self, progress: float, steps: int) -> float:
        """The progress after ``steps`` timesteps in which the agent has not earned a move."""
        return progress

    def _duration(self, steps: int | None, setting: Setting) -> int:
        duration = steps or setting.horizon
        if not duration:
            name = type(self).__name__
            raise CurriculumError(
                f"{name} does not know how long training lasts here. Give {name} steps=..., or "
                "a Driver its horizon."
            )
        return duration


class Constant(Pace):
    """The same speed all the way.

    Args:
        steps: Timesteps from start to target. By default, the first ``learn`` call's.
    """

    state = ("duration",)

    def __init__(self, steps: int | None = None) -> None:
        self.steps = None if steps is None else check_count("steps", steps)
        self.duration = 0

    def prepare(self, setting: Setting, earned: bool) -> None:
        self.duration = self._duration(self.steps, setting)

    def advance(self, progress: float, steps: int, friction: float | None) -> float:
        return self._moved(progress, steps)

    def retreat(self, progress: float, steps: int) -> float:
        return self._moved(progress, -steps)

    def _moved(self, progress: float, steps: int) -> float:
        # Counting whole steps keeps rounding errors from piling up.
        return (round(progress * self.duration) + steps) / self.duration


class Stages(Pace):
    """Evenly spaced stages, the first at the start and the last at the target.

    Args:
        count: The number of stages.
        steps: The least time in each stage. By default, a stage ends as soon as a `SuccessGate`
            opens; with no such gate, the stages share the training time equally. A list gives
            each stage a length of its own, and may leave out the last, which never ends.
        halve_after: When the agent has not passed a stage in this many timesteps, go back to a
            new one, half way from the stage before. One gap is halved up to six times.
    """

    state = ("stay", "waited", "halves", "held")
    stops: list[float]

    def __init__(
        self,
        count: int,
        steps: int | Sequence[int] | None = None,
        *,
        halve_after: int | None = None,
    ) -> None:
        self.stops = evenly(check_count("count", count, low=2, most=MAX_STOPS))
        self.lengths: list[int] = []
        if isinstance(steps, list | tuple):
            if len(steps) not in (count - 1, count):
                raise CurriculumError(
                    f"There are {count} stages, and steps lists {len(steps)} lengths. Give one for "
                    "each stage, or for each but the last."
                )
            self.lengths, steps = [check_count("steps", one) for one in steps], steps[0]
        self.steps = None if steps is None else check_count("steps", steps)
        self.halve_after = None if halve_after is None else check_count("halve_after", halve_after)
        self.stay = self.waited = self.held = 0
        self.halves: list[float] = []
        self._is_earned = True

    def prepare(self, setting: Setting, earned: bool) -> None:
        if self.halve_after and not earned:
            raise CurriculumError("halve_after needs a SuccessGate to fail a stage. Add one.")
        self._is_earned = earned
        if self.steps or earned:
            self.stay = self.steps or 0
        else:
            self.stay = max(self._duration(None, setting) // len(self.stops), 1)

    def observe(self, feedback: Feedback) -> None:
        self.waited += feedback.steps

    def advance(self, progress: float, steps: int, friction: float | None) -> float:
        # One update of a wide batch can outlast several stages. An earned one is never skipped.
        while progress < 1:
            if self.lengths:
                self.stay = self.lengths[bisect.bisect(self.stops, progress + 1e-12) - 1]
            if self.waited < self.stay:
                break
            # Time that spilled over within this update carries on; time spent held does not.
            overshoot = self.waited - self.stay
            self.held = 0
            self.waited = overshoot if overshoot < steps else 0
            progress = self._neighbour(progress, +1)
            if self._is_earned:
                break
        return progress

    def retreat(self, progress: float, steps: int) -> float:
        self.waited = self.held = 0
        return self._neighbour(progress, -1)

    def hold(self, progress: float, steps: int) -> float:
        self.held += steps
        if not self.halve_after or self.held < self.halve_after:
            return progress
        gap = progress - self._neighbour(progress, -1)
        if gap < 1.5 * self.stops[1] / 2**MOST_HALVINGS:
            return progress
        self.held = self.waited = 0
        bisect.insort(self.halves, progress - gap / 2)
        return progress - gap / 2

    def logs(self) -> dict[str, float]:
        return {"halvings": len(self.halves)} if self.halve_after else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict({"halves": [], "held": 0, **state})

    def _neighbour(self, progress: float, offset: int) -> float:
        stops = sorted([*self.stops, *self.halves]) if self.halves else self.stops
        ahead = min(max(bisect.bisect(stops, progress), 1), len(stops) - 1)
        nearest = ahead - (progress - stops[ahead - 1] < stops[ahead] - progress)
        return stops[min(max(nearest + offset, 0), len(stops) - 1)]


def deadline_step(progress: float, steps: int, left: int, duration: int, ratio: float) -> float:
    """Progress under MEW's deadline law: Δs = (1 − s) · Δt / (T − t) · f^((T − t)/T).

    The factor f = clip(√(C̄/C)) fades to 1 as the deadline nears. Without the fading, steadily
    high friction would leave 1 − s = (1 − t/T)^f, which plunges at the last moment.

    Args:
        progress: s.
        steps: Δt.
        left: T − t, before this step.
        duration: T.
        ratio: C̄/C, typical over current friction.

    >>> deadline_step(0.0, steps=10, left=100, duration=100, ratio=0.25)
    0.05
    """
    if steps >= left:
        return 1.0
    factor = min(max(math.sqrt(ratio), 1 / MAX_SPEED_RATIO), MAX_SPEED_RATIO)
    return progress + (1 - progress) * steps / left * factor ** (left / duration)


class MEW(Pace):
    """Minimum excess work: slow where measured friction is high, fast where it is low.

    By default it calibrates itself to reach the target by a deadline, whatever the reward's
    scale (see `deadline_step`). Time spent behind a closed gate moves the deadline back.
    From Adamczyk, Rojas and Kulkarni, "Thermodynamics of Reinforcement Learning Curricula".

    Args:
        steps: The deadline. By default, the end of the first ``learn`` call.
        speed: Use the paper's law Δs = speed · Δt / √(λ′ᵀζλ′), with no deadline.
        window: The timesteps over which friction is measured.
        warmup: Timesteps to stand still for. By default, until the agent has begun to learn
            and the window has filled (or a tenth of the time has passed).
        force: ``"reward"`` paces by the reward's friction. This heuristic is the only choice
            for dynamics parameters, which have no force.
    """

    state = ("start", "duration", "elapsed", "clock", "log_sum", "log_steps")
    needs_friction = True

    def __init__(
        self,
        steps: int | None = None,
        *,
        speed: float | None = None,
        window: int = 5000,
        warmup: int | None = None,
        force: Literal["reward"] | None = None,
    ) -> None:
        if steps is not None and speed is not None:
            raise CurriculumError("MEW takes a deadline (steps) or a speed. Leave one out.")
        if force not in (None, "reward"):
            raise unknown("force", force, ["reward"])
        self.steps = None if steps is None else check_count("steps", steps)
        self.speed = None if speed is None else check_positive("speed", speed)
        self.window = check_count("window", window, low=32)
        self.warmup = None if warmup is None else check_count("warmup", warmup, low=0)
        self.force = force
        self.start = self.duration = self.elapsed = self.clock = self.log_steps = 0
        self.log_sum = 0.0

    def prepare(self, setting: Setting, earned: bool) -> None:
        deadline = None if self.speed else self._duration(self.steps, setting)
        filling = min(self.window, deadline // 10) if deadline else self.window
        self.start = max(setting.warmup, filling) if self.warmup is None else self.warmup
        if deadline is None:
            return
        self.duration = deadline - self.start
        if self.duration <= 0:
            self.duration = deadline
            warnings.warn(
                f"MEW stands still for the first {self.start:,} steps, so it cannot meet its "
                f"deadline of {deadline:,}. Train for longer, or shorten the warm-up.",
                CurriculumWarning,
                stacklevel=2,
            )

    def observe(self, feedback: Feedback) -> None:
        self.elapsed += feedback.steps

    def advance(self, progress: float, steps: int, friction: float | None) -> float:
        steps = min(steps, self.elapsed - self.start)
        if steps <= 0:
            return progress
        if friction:
            self.log_sum += steps * math.log(friction)
            self.log_steps += steps
        typical = self._typical_friction()
        if self.speed:
            if typical is None or friction is None:
                return progress
            return progress + self.speed * steps / math.sqrt(friction or typical)
        if typical is None or friction is None:
            ratio = 1.0
        else:
            ratio = typical / friction if friction else math.inf
        left = self.duration - self.clock
        self.clock = min(self.clock + steps, self.duration)
        return deadline_step(progress, steps, left, self.duration, ratio)

    def retreat(self, progress: float, steps: int) -> float:
        """Back off at the mean speed so far, and win back the time that the ground took."""
        if self.speed:
            return progress - self.speed * steps / math.sqrt(self._typical_friction() or math.inf)
        before, self.clock = self.clock, max(self.clock - steps, 0)
        return progress * self.clock / before if before else progress

    def _typical_friction(self) -> float | None:
        # A geometric mean, as friction spans orders of magnitude over a run.
        return math.exp(self.log_sum / self.log_steps) if self.log_steps else None
