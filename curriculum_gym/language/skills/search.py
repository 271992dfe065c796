"""New skills from random walks, each of which starts where an earlier skill ends."""

from collections.abc import Hashable
from dataclasses import dataclass

from curriculum_gym.errors import CurriculumError, check_count
from curriculum_gym.language.skills.library import SkillLibrary
from curriculum_gym.language.skills.scores import without_loops
from curriculum_gym.language.skills.skill import Call, Step
from curriculum_gym.language.skills.trial import Reader, Trial, is_own_situation, try_known

_MOST_RESUMED = 1000


@dataclass
class _Start:
    """A skill that reaches an event (None for a reset), and the walks that set out from it."""

    name: str | None
    walks: int = 0
    state: Hashable = None  # where it ends, once it has been played

    @property
    def steps(self) -> list[Step]:
        return [Call(self.name)] if self.name else []


class Search:
    """Plays the least-tried skill, goes on at random, and stores a skill at each new event.

    The new skill calls the one that it started from. Loops are cut out of its moves, and it is
    stored only once a replay has worked. The env must repeat itself when reset with one seed.

    Args:
        event: ``fn(env.unwrapped, observation)`` names how far the task has come, such as what
            is held and which doors are open. With none, only whole solutions are stored.
        walk: The most random moves in a row.
        reuse: How many stored skills to try first. Each may solve the task, or serve as a start.
    """

    def __init__(self, event: Reader | None = None, walk: int = 400, reuse: int = 10) -> None:
        if not (event is None or callable(event)):
            raise CurriculumError(f"event is a function of (env, observation), not {event!r}.")
        self._event = event or (lambda env, observation: None)
        self._walk, self._reuse = check_count("walk", walk), check_count("reuse", reuse, 0)

    def _solve(self, library: SkillLibrary, trial: Trial) -> None:
        starts, here = {self._reached(trial): _Start(None)}, trial.first_situation
        for skill in try_known(library, trial, self._reuse):
            if not trial.ended:
                starts.setdefault(self._reached(trial), _Start(skill.name))
        if len(library) and not trial.solved:  # Go on with an earlier search of this task.
            for skill in reversed(library.retrieve(here, _MOST_RESUMED)):
                if skill.event is not None and is_own_situation(library, skill, trial):
                    starts.setdefault(skill.event, _Start(skill.name))
        while not (trial.solved or trial.is_spent):
            event, start = min(reversed(starts.items()), key=lambda item: item[1].walks)
            trial.play(library.moves(start.steps))
            if not trial.ended and (start.name is None or self._reached(trial) == event):
                start.walks, start.state = start.walks + 1, _state(trial)
                self._extend(library, trial, start, starts)
            elif start.name and not trial.is_spent:  # The env has changed since it was stored.
                library.record(start.name, trial.solved)
                del starts[event]
        if not trial.solved:
            lesson = f"A search of {trial.steps:,} steps failed. Events reached: {len(starts) - 1}."
            library.add_lesson(here, lesson)

    def _extend(
        self, library: SkillLibrary, trial: Trial, start: _Start, starts: dict[str, _Start]
    ) -> None:
        """Walk on from ``start``, and store a skill at the solution or the first new event."""
        states, walked = [start.state], []
        for move in trial.random_moves(self._walk):
            trial.step(move)
            walked.append(move)
            states.append(_state(trial))
            if trial.ended or self._reached(trial) not in starts:
                break
        event = None if trial.solved else self._reached(trial)
        if event is not None and (trial.ended or event in starts):
            return
        # A walk that came by the end of another skill calls that one.
        ends = {one.state: one for one in starts.values()} | {start.state: start}
        last = max(time for time, state in enumerate(states) if state in ends)
        short = [*ends[states[last]].steps, *without_loops(states[last:], walked[last:])]
        # Where a situation leaves out part of the state, what looks like a loop may be none.
        for steps in (short, [*start.steps, *walked]):
            trial.play(library.moves(steps))
            if trial.solved or (not trial.ended and self._reached(trial) == event):
                event = None if trial.solved else event
                about = "Solves the task." if event is None else f"Reaches {event}."
                reward = sum(trial.rewards)
                skill = library.add(trial.first_situation, steps, None, about, reward, event)
                if event is not None:
                    starts[event] = _Start(skill.name)
            if trial.solved or trial.is_spent or event in starts:
                return

    def _reached(self, trial: Trial) -> str:
        return str(trial.read(self._event))


def _state(trial: Trial) -> Hashable:
    situation = trial.situation()
    return situation if isinstance(situation, str) else situation.tobytes()
