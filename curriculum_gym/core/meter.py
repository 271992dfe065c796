"""Measure the friction along a path, and the excess work done against it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.paces import Pace
from curriculum_gym.core.parameters import Parameter, weight_names
from curriculum_gym.core.parts import Feedback, Setting
from curriculum_gym.core.paths import Waypoints
from curriculum_gym.errors import CurriculumError
from curriculum_gym.geometry.streaming import StreamingFriction

ESTIMATES_PER_WINDOW = 5
FEWEST_STEPS = 16


class PathMeter:
    """Keeps λ′ᵀζλ′ for a path up to date from a window of its parameters' forces.

    Args:
        path: The path.
        parameters: All the parameters on offer, reward weights in the order of their forces.
        window: The timesteps to estimate over.
        by_reward: Take the reward as the force on progress itself.
    """

    def __init__(
        self, path: Waypoints, parameters: Sequence[Parameter], window: int, by_reward: bool
    ) -> None:
        weights = weight_names(parameters)
        self._path = None if by_reward else path
        # The column after the last weight's force is the reward, which is the force on β.
        self._columns = [
            weights.index(name) if name in weights else len(weights) for name in path.names
        ]
        self.needs_forces = not by_reward and any(name in weights for name in path.names)
        self._scales_with_beta = not by_reward and all(name in weights for name in path.names)
        self._window = window
        self._stream = StreamingFriction(window)
        self._tensor: list[list[float]] | None = None
        self._reliable = False
        self._beta = 1.0
        self._unseen = 0
        self._work = 0.0

    def observe(self, feedback: Feedback) -> None:
        """Add the new samples, and estimate again if enough have come."""
        if feedback.rewards is None or not len(feedback.rewards):
            return
        samples = np.asarray(feedback.rewards, dtype=np.float64)[..., None]
        if self.needs_forces:
            if feedback.forces is None:
                raise CurriculumError("Friction on reward weights needs feedback.forces. Add them.")
            samples = np.concatenate([feedback.forces, samples], axis=-1)[..., self._columns]
        self._stream.add(samples)
        if self._scales_with_beta and feedback.temperature:
            self._beta = 1 / feedback.temperature
        self._unseen += feedback.rewards.size
        held = len(self._stream)
        enough = held >= FEWEST_STEPS * samples.shape[1]
        if enough and self._unseen * ESTIMATES_PER_WINDOW >= min(held, self._window):
            estimate = self._stream.estimate()
            self._tensor, self._reliable = estimate.tensor.tolist(), bool(estimate.reliable)
            self._unseen = 0

    def friction(self, progress: float) -> float | None:
        """λ′ᵀζλ′ at ``progress``, or None before the first estimate."""
        if self._tensor is None:
            return None
        tangent = self._tangent(progress)
        return self._beta * max(float(tangent @ np.array(self._tensor) @ tangent), 0.0)

    def add_work(self, friction: float, moved: float, steps: int) -> None:
        """Count ∫ λ̇ᵀζλ̇ dt for progress that ``moved`` evenly over ``steps``."""
        self._work += friction * moved**2 / steps

    def logs(self, progress: float) -> dict[str, float]:
        """The friction for a unit move along the path, and the excess work so far."""
        friction = self.friction(progress)
        if friction is None:
            return {}
        squared_length = float(np.sum(self._tangent(progress) ** 2))
        return {
            "friction": friction / squared_length if squared_length else 0.0,
            "friction_reliable": float(self._reliable),
            "excess_work": self._work,
        }

    def state_dict(self) -> dict[str, Any]:
        """The window and the latest estimate, as plain JSON data."""
        return {
            "window": self._stream.state_dict(),
            "tensor": self._tensor,
            "reliable": self._reliable,
            "beta": self._beta,
            "unseen": self._unseen,
            "work": self._work,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`."""
        self._stream.load_state_dict(state["window"])
        self._tensor, self._reliable = state["tensor"], state["reliable"]
        self._beta, self._unseen, self._work = state["beta"], state["unseen"], state["work"]

    def _tangent(self, progress: float) -> np.ndarray:
        return np.ones(1) if self._path is None else np.array(self._path.tangent(progress))


def meter_for(path: Waypoints, pace: Pace | None, setting: Setting) -> PathMeter | None:
    """A meter, if the path has forces and anyone will read their friction."""
    if pace is None:
        return None
    kinds = {parameter.name: parameter.kind for parameter in setting.parameters}
    by_reward = pace.force == "reward"
    forceless = [] if by_reward else [name for name in path.names if kinds[name] == "dynamics"]
    if forceless and pace.needs_friction:
        raise CurriculumError(
            f"{forceless[0]} changes the dynamics, so it has no force to measure friction "
            "from. Use Constant or Stages, or MEW(force='reward') as a heuristic."
        )
    # An agent's logs show friction under any pace, so that paces can be compared.
    if forceless or not (pace.needs_friction or (setting.has_agent and setting.has_steps)):
        return None
    return PathMeter(path, setting.parameters, pace.window, by_reward)
