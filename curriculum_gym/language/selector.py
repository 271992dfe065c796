"""`PromptSelector`: choose the rows that a model will solve about half of the time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curriculum_gym.core.parameters import SEED, Task
from curriculum_gym.core.parts import Feedback, Setting
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.errors import CurriculumError, check_count, check_number, check_positive
from curriculum_gym.language.features import Features, Matrix, describe
from curriculum_gym.language.groups import by_group, is_tied
from curriculum_gym.language.pass_rates import (
    as_measurement,
    expected_rate,
    kalman_update,
    upper_bound,
)

# Variances, in squared logits: before anything is heard, and what each training step adds.
_ABILITY, _ABILITY_DRIFT = 9.0, 1e-2
_WEIGHT, _WEIGHT_DRIFT = 0.1, 1e-4
_OFFSET, _OFFSET_DRIFT_PER_VISIT = 1.5, 0.2
# In logits from the middle: what an earlier visit costs a row, and the noise that varies batches.
_REPEAT_COST, _JITTER = 0.15, 0.2
_CANDIDATES = 2048
# Marks the task of a row that was picked at random.
_AT_RANDOM = "at_random"


class PromptSelector(Teacher):
    """Predicts each row's pass rate, and picks the rows nearest to one half.

    It learns from similar rows, as DOTS does (arXiv 2506.05316), and from a row's own groups, as
    MoPPS does (arXiv 2507.04632). It is for ``PromptCurriculum(selector, data=rows)``.

    A row is repeated only while more distinct rows have given a gradient than new rows picked at
    random would have. So with features that say nothing, the first pass is a shuffled epoch.

    Args:
        features: What else says how hard a row is, beside its prompt's text: the names of
            columns, an array with a number or an embedding for each row, or a function of a row.
        max_repeats: The most times that a row is used before every row has been.
        explore: The share of prompts that are unused rows, picked at random.
    """

    names = (SEED,)
    # Of this pass's random picks: how many were heard, and how many of those were not tied.
    random_groups: list[int]
    state = (
        *("weights", "covariance", "offsets", "variances", "visits", "has_taught"),
        *("random_groups", "reward_range", "error"),
    )

    def __init__(
        self, features: Features | None = None, *, max_repeats: int = 4, explore: float = 0.05
    ) -> None:
        self.features = features
        self.max_repeats = check_count("max_repeats", max_repeats, most=1000)
        self.explore = check_number("explore", check_positive("explore", explore), 0, 1)
        self._all_rows: Matrix | None = None

    def read(self, data: Any, by_success: bool) -> None:
        """Describe the rows. A pass is a success, or else the reward scaled to its range so far."""
        self._all_rows, self._by_success = describe(data, self.features), by_success
        self.keep(np.arange(len(data)))

    def keep(self, rows: NDArray[np.intp]) -> None:
        """Choose among these of the rows that were read, numbered anew from 0."""
        self._kept = rows

    def prepare(self, setting: Setting) -> None:
        """Start with nothing heard."""
        if self._all_rows is None:
            raise CurriculumError(
                "PromptSelector chooses among a dataset's rows, by itself. Use it as "
                "PromptCurriculum(PromptSelector(), data=rows). A column of difficulties goes in "
                "PromptSelector(features=...)."
            )
        self.targets, self._first_state = [{SEED: 0}], {}
        super().prepare(setting)
        rows, width = len(self._kept), self._all_rows.shape[1]
        self.weights = np.zeros(width)
        self.covariance = np.diag([_ABILITY] + [_WEIGHT] * (width - 1))
        self._drift = np.diag([_ABILITY_DRIFT] + [_WEIGHT_DRIFT] * (width - 1))
        self.offsets, self.variances = np.zeros(rows), np.full(rows, _OFFSET)
        self.reward_range: list[float] = []
        self.error: float | None = None
        self._begin_pass()

    def identity(self) -> Any:
        """The number of rows, and of their features."""
        return [len(self.offsets), len(self.weights)]

    def pass_rates(self, rows: ArrayLike | None = None) -> NDArray[np.float64]:
        """The predicted pass rate of these rows, by their numbers. By default, of all."""
        numbers = np.arange(len(self.offsets)) if rows is None else np.asarray(rows)
        return expected_rate(self._logits(numbers), self.variances[numbers])

    def choose(self, count: int, rng: np.random.Generator, pending: Sequence[Task]) -> list[Task]:
        """A batch's tasks, given those that were handed out and not heard of. Changes nothing."""
        uses = self.visits.copy()
        np.add.at(uses, [int(task[SEED]) for task in pending], 1)
        unused = np.flatnonzero(uses == 0)
        at_random = _sample(unused, rng.binomial(count, self.explore), rng)

        heard, taught = self.random_groups
        is_ahead = (
            np.count_nonzero(self.has_taught) > upper_bound(taught, heard) * self.visits.sum()
        )
        allowed = np.flatnonzero(uses < self.max_repeats) if is_ahead else unused
        if len(allowed) < count:  # The data is used up within this batch.
            allowed = np.arange(len(uses))
        size = max(_CANDIDATES, 8 * count)
        candidates = np.union1d(_sample(allowed, size, rng), _sample(unused, count, rng))
        candidates = np.setdiff1d(candidates, at_random, assume_unique=True)
        logits = self._logits(candidates) + rng.normal(0, _JITTER, len(candidates))
        costs = np.abs(logits) + _REPEAT_COST * uses[candidates]
        is_unused, is_spent = uses[candidates] == 0, uses[candidates] >= self.max_repeats
        order = np.lexsort((costs, is_spent, ~is_unused & (len(unused) < count or not is_ahead)))
        # With fewer rows than the batch has places, they go round again.
        rows = np.resize(np.concatenate([at_random, candidates[order]]), count).tolist()
        return [{SEED: row, _AT_RANDOM: i < len(at_random)} for i, row in enumerate(rows)]

    def mix(self) -> Mix:
        """A few of the rows that it would pick. `choose` picks whole batches."""
        rows = np.arange(0, len(self.offsets), 1 + len(self.offsets) // 64)
        best = rows[np.argsort(np.abs(self._logits(rows)))[:8]].tolist()
        return Mix([{SEED: row} for row in best], [1 / len(best)] * len(best))

    def update(self, feedback: Feedback) -> None:
        """Learn from each group's pass rate."""
        self.covariance = self.covariance + feedback.steps * self._drift
        if not (groups := by_group(feedback.episodes)):
            return
        rows = np.array([int(group[0].task[SEED]) for group in groups])
        rewards = [[episode.total_reward for episode in group] for group in groups]
        if self._by_success:
            rates = np.array([sum(bool(x.success) for x in one) / len(one) for one in groups])
        else:
            rates = self._scaled(rewards)
        self.error = float(np.abs(self.pass_rates(rows) - rates).mean())
        self._learn(rows, rates, np.array([len(group) for group in groups], float))
        for group, row, given in zip(groups, rows, rewards, strict=True):
            teaches = not is_tied(given)
            self.visits[row] += 1
            self.has_taught[row] |= teaches
            if group[0].task.get(_AT_RANDOM):
                self.random_groups = [self.random_groups[0] + 1, self.random_groups[1] + teaches]
        if self.visits.all():
            self._begin_pass()

    def logs(self) -> dict[str, float]:
        """The share of rows ever used, and the mean error of the last batch's predicted rates."""
        error = {} if self.error is None else {"prediction_error": self.error}
        return {
            "coverage": np.count_nonzero(self.variances < _OFFSET) / len(self.variances),
            **error,
        }

    def obstacle(self) -> str | None:
        """None, as any row can be drawn."""
        return None

    def _begin_pass(self) -> None:
        self.visits = np.zeros(len(self.offsets), np.int16)
        self.has_taught = np.zeros(len(self.offsets), bool)
        self.random_groups = [0, 0]

    def _features(self, rows: NDArray[np.intp]) -> Matrix:
        assert self._all_rows is not None
        return self._all_rows.take(self._kept[rows], axis=0)

    def _logits(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        return self._features(rows) @ self.weights.astype(np.float32) + self.offsets[rows]

    def _scaled(self, rewards: Sequence[Sequence[float]]) -> NDArray[np.float64]:
        seen = [*self.reward_range, *(reward for group in rewards for reward in group)]
        low, high = self.reward_range = [min(seen), max(seen)]
        means = np.array([sum(group) / len(group) for group in rewards])
        return (means if low == high else (means - low) / (high - low)).clip(0, 1)

    def _learn(self, rows: NDArray[np.intp], rates: NDArray[Any], tries: NDArray[Any]) -> None:
        features, before = self._features(rows).astype(float), self._logits(rows)
        own = np.minimum(self.variances[rows] + _OFFSET_DRIFT_PER_VISIT, _OFFSET)
        shared = ((features @ self.covariance) * features).sum(axis=1)
        measured, precision = as_measurement(before, own + shared, rates * tries, tries)
        self.weights, self.covariance = kalman_update(
            self.weights, self.covariance, features, measured - before, own + 1 / precision
        )
        gain = own / (own + 1 / precision)
        self.offsets[rows] += gain * (measured - self._logits(rows))
        self.variances[rows] = own * (1 - gain)


def _sample(rows: NDArray[np.intp], most: int, rng: np.random.Generator) -> NDArray[np.intp]:
    return rng.choice(rows, min(most, len(rows)), replace=False)
