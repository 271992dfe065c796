"""Friction over a sliding window of the latest forces."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from curriculum_gym.errors import CurriculumError, check_count, check_format
from curriculum_gym.geometry.friction import FrictionEstimate, check_forces, estimate_friction

MIN_STEPS_PER_ENV = 48
STATE_VERSION = 1


class StreamingFriction:
    """Keep the latest forces in a ring, and estimate their friction on demand.

    Args:
        window: How many samples to keep, over all envs. With many envs it grows, so that each
            keeps 48 steps (or ``window`` steps, if that is less): lags need a series to lie in.

    >>> stream = StreamingFriction(window=1000)
    >>> stream.add(np.random.default_rng(0).normal(size=(300, 4, 2)))
    >>> len(stream), stream.full, stream.estimate().tensor.shape
    (1000, True, (2, 2))
    """

    def __init__(self, window: int) -> None:
        self.window = check_count("window", window, low=2)
        self.clear()

    def __len__(self) -> int:
        """The number of samples held, over all envs."""
        return min(self._written, len(self._ring)) * self._ring.shape[1]

    @property
    def full(self) -> bool:
        """Whether new samples now push old ones out."""
        return self._written >= len(self._ring) > 0

    def clear(self) -> None:
        """Forget every sample."""
        self._ring = np.empty((0, 0, 0))
        self._written = 0

    def add(self, forces: ArrayLike) -> None:
        """Copy in the next steps, shaped as for `estimate_friction`.

        A change in the number of envs or of forces starts the window afresh.
        """
        samples = check_forces(forces)
        if samples.shape[1:] != self._ring.shape[1:]:
            steps = math.ceil(self.window / samples.shape[1])
            steps = max(steps, min(MIN_STEPS_PER_ENV, self.window))
            self._ring, self._written = np.empty((steps, *samples.shape[1:])), 0
        samples = samples[-len(self._ring) :]
        rows = np.arange(self._written, self._written + len(samples)) % len(self._ring)
        self._ring[rows] = samples
        self._written += len(samples)

    def estimate(self, beta: float = 1.0) -> FrictionEstimate:
        """`estimate_friction` of the samples held."""
        if not len(self):
            raise CurriculumError("The friction window is empty. Add forces before estimating.")
        return estimate_friction(self._in_order(), beta)

    def state_dict(self) -> dict[str, Any]:
        """The samples held, as plain JSON data."""
        samples = self._in_order()
        return {
            "version": STATE_VERSION,
            "shape": list(samples.shape),
            "samples": base64.b64encode(samples.astype("<f8").tobytes()).decode("ascii"),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Hold the samples of a `state_dict`, or the latest of them if this window is shorter."""
        check_format("The saved friction window", state.get("version"), STATE_VERSION)
        try:
            raw = base64.b64decode(state["samples"], validate=True)
            samples = np.frombuffer(raw, dtype="<f8").reshape(state["shape"])
        except (KeyError, TypeError, ValueError) as error:
            raise CurriculumError(
                f"The saved friction window is damaged ({error}). Use an earlier checkpoint."
            ) from None
        self.clear()
        if samples.size:
            self.add(samples)

    def _in_order(self) -> np.ndarray:
        if not self.full:
            return self._ring[: self._written]
        return np.roll(self._ring, -self._written, axis=0)
