"""Raw rewards, whatever wrappers lie between an env and whoever judges it.

The env's wrapper reports running totals, and not each step's reward. Their differences stay right
under a wrapper that rescales rewards, and under one that joins several steps into one.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TALLY = "raw_tally"


class Tally(NamedTuple):
    """An episode so far: its steps, raw return and summed forces, and whether it has ended."""

    steps: int = 0
    total: float = 0.0
    forces: Any = 0.0
    ended: bool = False

    @classmethod
    def read(cls, info: Mapping[str, Any]) -> "Tally":
        """From a step's info, which holds it as ``[total, steps, ended, *forces]``.

        That is an array, so that vector envs can stack it, and turn it into a tensor.
        """
        row = info[TALLY]
        total, steps, ended, *forces = row.tolist()
        return tuple.__new__(cls, (steps, total, row[3:] if forces else 0.0, ended))


_START = Tally()


class RawSteps:
    """Follows the tallies of several envs. It must be shown every step.

    Args:
        tallies: Where each env's episode stands now; ``Tally()`` at its start.

    >>> steps = RawSteps([Tally()])
    >>> steps.read(np.array([0.1]), [{TALLY: np.array([12.0, 4, 0])}])[0]
    array([12.])
    """

    def __init__(self, tallies: Iterable[Tally]) -> None:
        self._last = list(tallies)

    def read(
        self, rewards: NDArray[Any], infos: Sequence[Mapping[str, Any]], with_forces: bool = False
    ) -> tuple[NDArray[np.float64], list[Any] | None]:
        """One step's raw rewards ``[N]`` and forces ``[N, K]``.

        An env that reports no tally is taken at its word: ``rewards`` and ``info["forces"]``.
        """
        raw = rewards.tolist()
        forces = [info["forces"] for info in infos] if with_forces else None
        for index, info in enumerate(infos):
            if info.get(TALLY) is None:
                continue
            last = self._last[index]
            self._last[index] = tally = Tally.read(info)
            if last.ended or tally.steps <= last.steps:
                last = _START
            paid = tally.total - last.total
            # A difference of totals has lost digits, so a reward that agrees with it is kept.
            if not abs(paid - raw[index]) <= 2e-7 * abs(paid) + 1e-14 * abs(tally.total):
                raw[index] = paid
            if forces is not None and tally.steps > last.steps + 1:
                forces[index] = tally.forces - last.forces
        return np.array(raw, dtype=np.float64), forces

    def restart(self, indices: Iterable[int]) -> None:
        """Note that these envs have been reset."""
        for index in indices:
            self._last[index] = _START
