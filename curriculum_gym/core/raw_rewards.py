"""Raw rewards, whatever wrappers lie between an env and whoever judges it.

The env's wrapper reports running totals, and not each step's reward. Their differences stay right
under a wrapper that rescales rewards, and under one that joins several steps into one.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The keys of a step's info. Each holds plain numbers, which suit JSON, vector envs and tensors.
RETURN, STEPS, FORCES, ENDED = KEYS = "raw_tally", "raw_steps", "raw_forces", "raw_ended"


class Totals(NamedTuple):
    """An episode so far: its steps, raw return and summed forces, and whether it has ended."""

    steps: int = 0
    total: float = 0.0
    forces: Any = 0.0
    ended: bool = False


_START = Totals()


class RawSteps:
    """Follows the totals of several envs. It must be shown every step.

    Args:
        totals: Where each env's episode stands now; ``Totals()`` at its start.

    >>> steps = RawSteps([Totals()])
    >>> steps.read(np.array([0.1]), [{RETURN: 12.0, STEPS: 4}])[0]
    array([12.])
    """

    def __init__(self, totals: Iterable[Totals]) -> None:
        self._last: list[tuple[Any, ...]] = list(totals)

    def read(
        self, rewards: NDArray[Any], infos: Sequence[Mapping[str, Any]], with_forces: bool = False
    ) -> tuple[NDArray[np.float64], list[Any] | None]:
        """One step's raw rewards ``[N]`` and forces ``[N, K]``.

        An env that reports no totals is taken at its word: ``rewards`` and ``info["forces"]``.
        """
        raw = rewards.tolist()
        forces = [info["forces"] for info in infos] if with_forces else None
        for index, info in enumerate(infos):
            if (total := info.get(RETURN)) is None:
                continue
            steps, sums = info[STEPS], info.get(FORCES, 0.0)
            last_steps, last_total, last_sums, had_ended = self._last[index]
            self._last[index] = steps, total, sums, ENDED in info
            if had_ended or steps <= last_steps:
                last_steps, last_total, last_sums, _ = _START
            paid = total - last_total
            # A difference of totals has lost digits, so a reward that agrees with it is kept.
            if not abs(paid - raw[index]) <= 2e-7 * abs(paid) + 1e-14 * abs(total):
                raw[index] = paid
            if forces is not None and steps > last_steps + 1:
                forces[index] = sums - last_sums
        return np.array(raw, dtype=np.float64), forces

    def restart(self, indices: Iterable[int]) -> None:
        """Note that these envs have been reset."""
        for index in indices:
            self._last[index] = _START
