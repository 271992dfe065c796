"""Prioritised level replay: of many levels, play again those that have most to teach."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.assignment import systematic_sample
from curriculum_gym.core.parameters import SEED, Task
from curriculum_gym.core.parts import Episode, Setting
from curriculum_gym.core.pool import PoolTeacher
from curriculum_gym.core.samplers import learnability
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.errors import (
    CurriculumError,
    check_count,
    check_number,
    check_positive,
    unknown,
)
from curriculum_gym.teachers import scores
from curriculum_gym.teachers.box_teacher import SPREAD

_VALUE_SCORES = {
    "value_error": scores.value_error,
    "positive_value_error": scores.positive_value_error,
}
# The scores of an empty slot, which is filled first, and of a level on trial, which is kept.
_EMPTY, _ON_TRIAL = -1.0, float(np.finfo(float).max)
# A level's latest outcomes are the bits of one integer.
_WINDOW = 16
# Replay gets its full share once this many levels, or a twentieth of all, are worth it.
_ENOUGH = 50


class LevelReplay(PoolTeacher):
    """Replays the levels with the highest scores, and spends the other episodes on new ones.

    Its work and memory depend on ``capacity``, not on the number of levels.

    Args:
        score: ``"value_error"`` is the mean size of the critic's errors in a level's last
            episode, and ``"positive_value_error"`` counts only the pleasant surprises.
            ``"learnability"`` is p(1 − p), for its success rate p over its last 16 episodes.
        parameter: The integer parameter whose values are the levels.
        replay: The share of episodes that replay a level, while there are others to try.
        capacity: The most levels that it remembers. The lowest score makes way.
        temperature: For value errors, β in the weight rank^(−1/β). A low one favours the top.
        staleness: The share of replays that goes by how long ago a level was played.
        tries: For learnability, the episodes that a new level gets to show mixed results.
        min_return: An episode succeeds if its return is at least this.
        success: Or else an ``info`` key, or a function of the `Episode`. By default, the env's
            ``info["is_success"]`` decides.
    """

    state = (
        *PoolTeacher.state,
        *("levels", "scores", "played_at", "outcomes", "counts", "episodes", "summary"),
    )
    # A level on trial stands once in a pool, so a larger one would slow its tries.
    tasks_per_env = 2

    def __init__(
        self,
        score: str = "value_error",
        parameter: str = SEED,
        *,
        replay: float = 0.7,
        capacity: int = 2000,
        temperature: float = 1.0,
        staleness: float = 0.3,
        tries: int = 4,
        min_return: float | None = None,
        success: Success | None = None,
    ) -> None:
        if score not in (known := [*_VALUE_SCORES, "learnability"]):
            raise unknown("score", score, known)
        if not isinstance(parameter, str):
            raise CurriculumError(f"parameter is one name, like 'seed', not {parameter!r}.")
        self.score, self.names = score, (parameter,)
        self.needs_value_errors = score in _VALUE_SCORES
        self.replay = check_number("replay", replay, 0, 1)
        self.capacity = check_count("capacity", capacity, most=1_000_000)
        self.temperature = check_positive("temperature", temperature)
        self.staleness = check_number("staleness", staleness, 0, 1)
        self.tries = check_count("tries", tries, low=2, most=_WINDOW)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.success = check_success(success, min_return)
        self.needs_success = not self.needs_value_errors and success is None and min_return is None

    def prepare(self, setting: Setting) -> None:
        """Find the levels among the env's parameters, and start with none played."""
        [name], known = self.names, {one.name: one for one in setting.parameters}
        if name == SEED and name not in known:
            raise CurriculumError(
                "LevelReplay picks levels by 'seed', which the env lacks. Wrap it with "
                "CurriculumWrapper(env, seeds=1000), or name an integer parameter with parameter=."
            )
        if name not in known:
            raise unknown("parameter", name, known)
        if not known[name].integer or not math.isfinite(known[name].high - known[name].low):
            raise CurriculumError(
                f"LevelReplay needs a finite number of levels, and {name} is not a bounded "
                "integer. Declare it as one, or use ALPGMM, which takes any range."
            )
        self._first, self._last = math.ceil(known[name].low), math.floor(known[name].high)
        self._count = self._last - self._first + 1
        spread = np.linspace(self._first, self._last, min(SPREAD, self._count))
        self.targets = [{name: round(level)} for level in spread.tolist()]
        super().prepare(setting)

    def identity(self) -> Any:
        """The levels, and what the buffer's rows mean."""
        return [self._first, self._last, self.score, self.capacity]

    def logs(self) -> dict[str, float]:
        """How many levels are worth a replay, and their mean score."""
        return dict(zip(("replayed_levels", "mean_score"), self.summary, strict=True))

    def forget(self) -> None:
        size = min(self.capacity, self._count)
        self.levels = np.full(size, self._first - 1)
        self.scores = np.full(size, _EMPTY)
        self.played_at, self.outcomes, self.counts = np.zeros((3, size), int)
        self.episodes = 0

    def hear(self, episode: Episode) -> None:
        self.episodes += 1
        score = _ON_TRIAL
        if self.needs_value_errors:
            assert episode.value_errors is not None
            score = _VALUE_SCORES[self.score](episode.value_errors)
        level = episode.task[self.names[0]]
        slot = (self.levels == int(level)).argmax()
        if self.levels[slot] != level:
            slot = self.scores.argmin()
            if score < self.scores[slot] or (score == _ON_TRIAL and self._is_crowded(slot)):
                return
            self.levels[slot], self.outcomes[slot], self.counts[slot] = level, 0, 0
        self.scores[slot], self.played_at[slot] = score, self.episodes
        if not self.needs_value_errors:
            succeeded = episode.succeeded(self.min_return, self.success)
            self.outcomes[slot] = (2 * self.outcomes[slot] + succeeded) % 2**_WINDOW
            self.counts[slot] += 1

    def learn(self) -> None:
        """Score the levels just played by learnability, and drop those that have none."""
        slots = np.flatnonzero(self.scores == _ON_TRIAL)
        counts = np.minimum(self.counts[slots], _WINDOW)
        found = learnability(np.bitwise_count(self.outcomes[slots]), counts)
        self.scores[slots[found > 0]] = found[found > 0]
        # They can come back as new levels, since the agent changes.
        dropped = slots[(found == 0) & (counts >= self.tries)]
        self.levels[dropped], self.scores[dropped] = self._first - 1, _EMPTY

    def draw(self, count: int) -> list[Task]:
        scored = self._scored()
        # The first few levels with a score must not get most of the training, or fill a batch.
        batch = min(self._prepared().n_envs // self._prepared().group_size, self._count / 2)
        enough = batch if batch > _ENOUGH else min(_ENOUGH, self._count / 20, self.capacity)
        share = self.replay * min(1, len(scored) / enough)
        levels = self._untested(self.rng.binomial(count, 1 - share))
        if len(levels) < count:
            found = self.scores[scored]
            if self.needs_value_errors:
                by_score = scores.rank_weights(found, self.temperature)
            else:
                by_score = found / found.sum()
            ages = self.episodes - self.played_at[scored]
            chances = scores.replay_probabilities(by_score, ages, self.staleness)
            replayed = scored[systematic_sample(chances, count - len(levels), self.rng)]
            levels = np.concatenate([levels, self.levels[replayed]])
        self.summary = [len(scored), float(self.scores[scored].sum()) / max(len(scored), 1)]
        return [{self.names[0]: level} for level in levels.tolist()]

    def _is_crowded(self, slot: np.intp) -> bool:
        """Whether a new level must wait, as a wide batch's would push out all that have a score."""
        is_taken = self.scores[slot] != _EMPTY
        return bool(is_taken and 2 * np.count_nonzero(self.scores == _ON_TRIAL) >= len(self.scores))

    def _scored(self) -> NDArray[np.intp]:
        return np.flatnonzero((self.scores != _EMPTY) & (self.scores != _ON_TRIAL))

    def _untested(self, count: int) -> NDArray[Any]:
        """``count`` levels with no score, those on trial first; or none, if all have a score."""
        on_trial = self.rng.permutation(self.levels[self.scores == _ON_TRIAL])
        held = self.levels[self.scores != _EMPTY]
        # Large enough to hold twice the levels that are wanted, on average.
        size = min(2 * count * self._count // max(self._count - len(held), 1), self._count)
        sample = self._first + self.rng.choice(self._count, size, replace=False)
        is_held = np.isin(sample, held, assume_unique=True, kind="sort")
        levels = np.concatenate([on_trial, sample[~is_held]])
        return np.resize(levels, count) if len(levels) else levels
