"""The callback that opens a run's folder, and checkpoints it while it trains."""

import numbers
import time
from collections.abc import Callable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from curriculum_gym.callbacks import CurriculumCallback
from curriculum_gym.callbacks.acting import check_finite_weights
from curriculum_gym.callbacks.recording import all_callbacks
from curriculum_gym.zoo.running.evaluator import Evaluator
from curriculum_gym.zoo.running.interruption import Interrupted, StopRequest
from curriculum_gym.zoo.running.launch import Launch
from curriculum_gym.zoo.running.taught import TaughtLog
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.checkpoints import Checkpoint, reopen, save_checkpoint, wind_back
from curriculum_gym.zoo.storage.logs import ProgressFile, TensorBoardFiles

_SECONDS_BETWEEN_REPORTS = 0.2


class Checkpointer(BaseCallback):
    """Opens the logs, reports progress and writes checkpoints. It goes last in the list.

    Args:
        launch: The run's settings and folder.
        checkpoint: What the run goes on from, if anything.
        evaluator: The run's evaluator.
        taught: The run's log of tasks.
        stop: Whether a signal has asked the run to end.
        on_progress: Called now and then with the steps taken and the steps to take.
    """

    def __init__(
        self,
        launch: Launch,
        checkpoint: Checkpoint | None,
        evaluator: Evaluator,
        taught: TaughtLog,
        stop: StopRequest,
        on_progress: Callable[[int, int], None],
    ) -> None:
        super().__init__()
        self._launch, self._folder, self._preset = launch, launch.folder, launch.preset
        self._evaluator, self._taught = evaluator, taught
        self._stop, self._on_progress = stop, on_progress
        self._state: dict[str, Any] = checkpoint.state if checkpoint else {}
        self._started = self._reported = time.monotonic()

    @property
    def seconds(self) -> float:
        """The time spent on the run, over all the processes that it has lived in."""
        return self._state.get("seconds", 0.0) + time.monotonic() - self._started

    def _on_training_start(self) -> None:
        # Every other callback has accepted the run by now.
        record = self._evaluator.run_record()
        if self._folder.is_finished:
            reopen(self._folder, self.model, self._state)
        if self._folder.holds_run:
            wind_back(self._folder, self.num_timesteps)
        self._launch.write(record, self.num_timesteps)
        path = self._folder.path
        self._saved_at = self.num_timesteps
        self._progress = ProgressFile(path / run_folder.PROGRESS, self._state.get("rows", 0))
        self.tensorboard = TensorBoardFiles(path / "tensorboard", self.num_timesteps)
        self.logger.output_formats += [self._progress, self.tensorboard]
        for key, (value, excluded) in self._state.get("unlogged", {}).items():
            self.logger.record(key, value, tuple(excluded))
        self._evaluator.write_history()
        self._taught.read()
        self._on_progress(self.num_timesteps, self._preset.steps)

    def _on_rollout_start(self) -> None:
        # Here every step taken is in the buffer and has been learnt from.
        steps, every = self.model.num_timesteps, self._preset.checkpoint_every
        is_due = steps // every > self._saved_at // every
        signal_number = self._stop.signal_number
        if steps > self._saved_at and (is_due or signal_number):
            self._save()
        if signal_number:
            raise Interrupted(signal_number, steps, self._folder.path)

    def _on_step(self) -> bool:
        if (now := time.monotonic()) - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = now
            self._on_progress(min(self.num_timesteps, self._preset.steps), self._preset.steps)
        return True

    def _save(self) -> None:
        # A diverged model must not push the last sound checkpoints out.
        check_finite_weights(self.model)
        self._taught.write()
        for callback in all_callbacks(self):
            if isinstance(callback, CurriculumCallback):
                callback.flush()
        unlogged = {
            key: (
                value if isinstance(value, int) else float(value),
                self.logger.name_to_excluded[key],
            )
            for key, value in self.logger.name_to_value.items()
            if isinstance(value, numbers.Real)
        }
        state = {"rows": self._progress.rows, "seconds": self.seconds, "unlogged": unlogged}
        save_checkpoint(self._folder, self.model, state)
        self._saved_at = self.model.num_timesteps
