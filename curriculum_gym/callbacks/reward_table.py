"""Rewards kept as their parts, so that they can be recomputed under other weights."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.raw_rewards import RawSteps, Totals
from curriculum_gym.errors import CurriculumError, check_format, check_number, unknown

ANY_VALUE = (-math.inf, math.inf)
NOT_LINEAR = (
    "Reward weights move, and a wrapper outside the CurriculumWrapper does more to rewards than "
    "scale and shift them, so replayed ones cannot follow. To normalise or clip rewards, use "
    "VecNormalize. Put a wrapper that adds a term inside the CurriculumWrapper, and give that "
    "term a weight with 'rest'."
)
_FORMAT = 1


class RewardTable:
    """The rewards ``[rows, n_envs]`` of a replay buffer, indexed like the array that it replaces.

    Each is paid + slope × (weights now − weights then) · forces. The slope is that of any wrappers
    that scale rewards. The first step added settles which weights there are.
    """

    def __init__(self, rows: int, n_envs: int) -> None:
        self.shape = rows, n_envs
        self._paid = np.zeros(self.shape, np.float32)
        self.restore({"reported": None, "chosen": {}})

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take the weights from ``state``, and make room for their forces."""
        self._reported: dict[str, float] | None = state["reported"] and dict(state["reported"])
        self._chosen: dict[str, float] = dict(state["chosen"])
        self._ranges: dict[str, Any] = {n: list(v) for n, v in state.get("ranges", {}).items()}
        # The (raw, paid) pairs of the lowest and highest raw reward, while all lie on one line.
        self._extremes: list[Any] | None = state.get("extremes", [])
        self._steps: RawSteps | None = None
        self._announced: dict[str, float] = {}
        self._moves = False
        self._allocate(len(self._reported or ()))

    @property
    def weights(self) -> dict[str, float]:
        """The weights in force: those chosen, and otherwise those the env last reported."""
        return {**(self._reported or {}), **self._chosen}

    def choose(self, weights: Mapping[str, float] | None) -> None:
        """Hold the named weights at these values, or with None release them all."""
        if weights is None:
            self._chosen = {}
            return
        checked = {name: check_number(name, value) for name, value in weights.items()}
        if self._reported is not None:
            _check_names(checked, list(self._reported))
        self._check_linear(self._extremes)
        self._chosen.update(checked)

    def follow(self, ranges: Mapping[str, Sequence[float]]) -> None:
        """Take the lowest and highest value that a teacher now gives each weight.

        A step keeps a weight within that range, and otherwise gets the nearest. Later steps
        overrule this: they replace a single value, and widen a range.
        """
        if self._reported is not None:
            _check_names(ranges, list(self._reported))
        for name, (low, high) in ranges.items():
            self._chosen.pop(name, None)
            self._announced.pop(name, None)
            self._ranges[name] = [low, high]
            self._moves |= (low, high) != ANY_VALUE
            if low == high:
                del self._ranges[name]
                self._announced[name] = low
                if self._reported:
                    self._reported[name] = low
        if self._moves:
            self._check_linear(self._extremes)

    def rejoin(self) -> None:
        """Note that steps may have gone by unstored, as one does when a callback stops training."""
        self._steps = None

    def add(self, row: int, rewards: np.ndarray, infos: Sequence[Mapping[str, Any]]) -> None:
        """Write ``row``, or raise before changing any."""
        reports = [_reported_weights(info) for info in infos]
        names = list(reports[0] if self._reported is None else self._reported)
        for report in reports:
            if list(report) != names:
                raise CurriculumError(
                    f"This buffer holds steps with the reward weights {names}, but a step "
                    f"reported {list(report)}. Every step of every env must give the same "
                    "info['task'] names and info['forces']: wrap the envs alike, or use a new "
                    "buffer."
                )
        if self._reported is None:
            _check_names([*self._chosen, *self._ranges, *self._announced], names)
            self._allocate(len(names))
        if names:
            last = self._reported or reports[0]
            self._moves |= any(last[n] != reports[0][n] for n in names if n not in self._ranges)
            self._forces[row] = self._read_forces(np.asarray(rewards), infos)
            self._weights_then[row] = [list(report.values()) for report in reports]
        for name, bounds in self._ranges.items():
            values = [*bounds, *(report[name] for report in reports)]
            bounds[:] = min(values), max(values)
        # Callbacks run between a step and its storing, so a teacher's last word is the newer.
        self._paid[row], self._reported = rewards, reports[0] | self._announced
        self._announced.clear()

    def _read_forces(self, paid: np.ndarray, infos: Sequence[Mapping[str, Any]]) -> Any:
        """The forces ``[N, K]`` of a step, summed over any that a frame skip has joined in it."""
        is_first = self._steps is None
        self._steps = self._steps or RawSteps([Totals()] * len(infos))
        raw, forces = self._steps.read(paid, infos, with_forces=True)
        pairs = list(zip(raw.tolist(), paid.tolist(), strict=True))
        if is_first and any(one != other for one, other in pairs):
            return [info["forces"] for info in infos]  # The episode may be older than this table.
        if self._extremes is not None:
            pairs = sorted([*map(tuple, self._extremes), *pairs])
            extremes = [pairs[0], pairs[-1]] if is_linear(pairs) else None
            if self._moves or self._chosen:
                self._check_linear(extremes)
            self._extremes = extremes
        elif self._moves:
            self._check_linear(None)
        return forces

    @staticmethod
    def _check_linear(extremes: object) -> None:
        if extremes is None:
            raise CurriculumError(NOT_LINEAR)

    def __getitem__(self, index: Any) -> np.ndarray:
        if not self._reported:
            return self._paid[index]
        ranges = {name: (value, value) for name, value in self._reported.items()} | self._ranges
        ranges |= {name: (value, value) for name, value in self._chosen.items()}
        low, high = np.array(list(ranges.values()), np.float32).T
        then = self._weights_then[index]
        change = np.einsum("...k,...k", then.clip(low, high) - then, self._forces[index])
        return self._paid[index] + _slope(self._extremes) * change

    def __setitem__(self, index: Any, paid: Any) -> None:
        self._paid[index] = paid

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype)

    def state(self) -> dict[str, Any]:
        """Everything but the arrays, as plain data."""
        weights = {"reported": self._reported, "chosen": self._chosen, "ranges": self._ranges}
        return weights | {"extremes": self._extremes}

    def contents(self, filled: int, version: int) -> Iterator[tuple[str, list[np.ndarray]]]:
        """Named views of the filled rows, for a buffer's file of this ``version`` to fill."""
        yield "paid_rewards" if version > 1 else "reward_remainders", [self._paid[:filled]]
        yield "forces", [self._forces[:filled]]
        if version > 1:
            yield "weights", [self._weights_then[:filled]]

    def migrate_remainders(self, filled: int) -> None:
        """Files of format 1 hold what each step would pay with all weights at 0."""
        self._weights_then[:filled] = list((self._reported or {}).values())
        self._paid[:filled] += (self._weights_then[:filled] * self._forces[:filled]).sum(-1)

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: array for name, (array,) in self.contents(len(self._paid), version=2)}
        return {"format_version": _FORMAT, "shape": self.shape, **self.state(), **arrays}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format("The replay buffer's rewards", state["format_version"], _FORMAT)
        RewardTable.__init__(self, *state["shape"])
        self.restore(state)
        for name, (array,) in self.contents(len(self._paid), version=2):
            array[...] = state[name]

    def _allocate(self, count: int) -> None:
        self._forces, self._weights_then = np.zeros((2, *self.shape, count), np.float32)


def is_linear(pairs: Sequence[Sequence[float]]) -> bool:
    """Whether the sorted (raw, paid) pairs lie on one line, to float32's precision.

    >>> is_linear([(0, 1), (1, 3), (4, 9)]), is_linear([(0, 0), (1, 1), (4, 1)])
    (True, False)
    """
    (low, first), (high, last) = pairs[0], pairs[-1]
    slope = (last - first) / (high - low) if high > low else 0.0
    tolerance = 1e-5 * max(abs(first), abs(last)) + 1e-7
    return all(abs(first + slope * (raw - low) - paid) <= tolerance for raw, paid in pairs)


def _slope(extremes: Sequence[Sequence[float]] | None) -> float:
    if not extremes:
        return 1.0
    (low, first), (high, last) = extremes
    if high - low > 1e-3 * abs(high):
        return (last - first) / (high - low)
    return last / high if high else 1.0  # So far all steps have paid alike.


def _reported_weights(info: Mapping[str, Any]) -> dict[str, float]:
    """Return the first entries of the step's task, one for each force."""
    task, forces = info.get("task"), info.get("forces")
    if forces is None or not isinstance(task, Mapping):
        return {}
    if np.ndim(forces) != 1 or len(forces) > len(task):
        raise CurriculumError(
            f"info['forces'] has shape {np.shape(forces)}, but it must be a vector with one entry "
            f"for each reward weight at the start of info['task'], which has {list(task)}."
        )
    return {name: float(task[name]) for name, _ in zip(task, forces, strict=False)}


def _check_names(weights: Collection[str], names: list[str]) -> None:
    if weights and not names:
        raise CurriculumError(
            f"Cannot relabel with {list(weights)}: the env's steps carry no info['task'] and "
            "info['forces']. Wrap it in a CurriculumWrapper that declares reward weights."
        )
    for name in weights:
        if name not in names:
            raise unknown("reward weight", name, names)
