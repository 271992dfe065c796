"""The callback that measures friction and moves nothing."""

import itertools
from typing import Literal

from curriculum_gym.callbacks.recording import RecordingCallback, check_shows_steps, env_parameters
from curriculum_gym.callbacks.temperature import read_temperature
from curriculum_gym.core.meter import ESTIMATES_PER_WINDOW, FEWEST_STEPS
from curriculum_gym.core.parameters import weight_names
from curriculum_gym.core.recorder import Recorder
from curriculum_gym.errors import check_count, unknown
from curriculum_gym.geometry import FrictionEstimate, StreamingFriction


class FrictionCallback(RecordingCallback):
    """Logs the friction tensor of the env's reward weights, or the reward's if it has none.

    For weights, β is one over the agent's temperature, or 1 if it has none. For the reward it is
    1, which gives the C that MEW paces a temperature by.

    Args:
        window: The timesteps to estimate over.
        force: ``"reward"`` to measure the reward even if the env has weights.

    Attributes:
        names: The forces, in the tensor's order.
        estimate: The latest estimate, or None before the first.
    """

    def __init__(self, window: int = 5000, *, force: Literal["reward"] | None = None) -> None:
        super().__init__()
        if force not in (None, "reward"):
            raise unknown("force", force, ["reward"])
        self.force = force
        self.names: tuple[str, ...] = ()
        self.estimate: FrictionEstimate | None = None
        self._stream = StreamingFriction(check_count("window", window, low=2 * FEWEST_STEPS))

    def _on_training_start(self) -> None:
        check_shows_steps(self.model)
        weights = () if self.force else weight_names(env_parameters(self.training_env))
        self.names, self._has_weights = weights or ("reward",), bool(weights)
        self._recorder = Recorder(self.model.n_envs)
        self._measured_at = self.num_timesteps
        if self.num_timesteps == 0:
            self._stream.clear()

    def _on_step(self) -> bool:
        self._record(self._has_weights)
        if (self.num_timesteps - self._measured_at) * ESTIMATES_PER_WINDOW >= self._stream.window:
            self._measure()
        self.keep_logged()
        return True

    def _on_training_end(self) -> None:
        self._measure()

    def _measure(self) -> None:
        recorded = self._recorder.drain()
        rewards, forces = recorded["rewards"], recorded["forces"]
        self._measured_at = self.num_timesteps
        if rewards is None:
            return
        self._stream.add(rewards[..., None] if forces is None else forces)
        if len(self._stream) < FEWEST_STEPS * self.model.n_envs:
            return
        temperature = read_temperature(self.model) if self._has_weights else None
        self.estimate = self._stream.estimate(beta=1 / (temperature or 1.0))
        values = {"friction/reliable": float(self.estimate.reliable)}
        for pair in itertools.combinations_with_replacement(range(len(self.names)), 2):
            name = ":".join(self.names[index] for index in sorted(set(pair)))
            values[f"friction/{name}"] = float(self.estimate.tensor[pair])
        self._log(values)
