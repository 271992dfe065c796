"""The callback that keeps a bounded log of the tasks that episodes really ran under."""

from typing import Any

import numpy as np

from curriculum_gym.callbacks.episodes import judge_like
from curriculum_gym.callbacks.evaluation import teachers_of
from curriculum_gym.callbacks.recording import (
    RecordingCallback,
    all_callbacks,
    env_parameters,
    shows_steps,
)
from curriculum_gym.core.recorder import Recorder
from curriculum_gym.core.success import check_success
from curriculum_gym.zoo.config.evaluation import EvalSettings
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.csv_files import as_csv, read_rows
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.task_tables import taught_header

MAX_ROWS = 2000


def stride(episodes: int) -> int:
    """The least power of two k such that every k-th of these episodes fits in the log.

    >>> stride(2000), stride(2001), stride(9000)
    (1, 2, 8)
    """
    return 1 << (max(episodes - 1, 0) // MAX_ROWS).bit_length()


class TaughtLog(RecordingCallback):
    """Keeps every k-th episode. When the log is full, it drops every other row and doubles k.

    The number of episodes so far rides on the model, as ``model.episodes_logged``.
    """

    model: Any

    def __init__(self, folder: RunFolder, settings: EvalSettings) -> None:
        super().__init__()
        self._folder, self._settings = folder, settings
        self._rows: list[Any] = []

    def read(self) -> None:
        """Go on from taught.csv."""
        self._rows = read_rows(self._folder.path / run_folder.TAUGHT, taught_header(self._names))[1]
        if not self._rows:
            self.model.episodes_logged = 0

    def write(self) -> None:
        """Write taught.csv."""
        if self._names:
            text = as_csv([taught_header(self._names), *self._rows])
            self._folder.write_text(run_folder.TAUGHT, text)

    def _on_training_start(self) -> None:
        parameters = env_parameters(self.training_env) if shows_steps(self.model) else ()
        self._names = [parameter.name for parameter in parameters]
        self._recorder = Recorder(self.model.n_envs)
        settings = self._settings
        success = check_success(settings.success, settings.min_return)
        self._judge = judge_like(teachers_of(all_callbacks(self)), success, settings.min_return)

    def _on_rollout_start(self) -> None:
        # An agent such as GRPO resets its envs between rollouts.
        if hasattr(self.model, "rollout_buffer") and self.model._last_episode_starts is not None:
            self._recorder.abandon(np.flatnonzero(self.model._last_episode_starts).tolist())

    def _on_step(self) -> bool:
        if not self._names:
            return True
        dones, infos = self.locals["dones"], self.locals["infos"]
        self._recorder.track_episodes(self._raw_rewards(), dones, infos)
        if self._recorder.has_episodes:
            self._keep_some()
        return True

    def _raw_rewards(self) -> np.ndarray:
        normalizer = self.model.get_vec_normalize_env()
        seen = normalizer.old_reward if normalizer else self.locals["rewards"]
        return self._raw.read(seen, self.locals["infos"])[0]

    def _keep_some(self) -> None:
        for episode in self._recorder.drain()["episodes"]:
            if episode.info.get("unscored"):
                continue
            before = self.model.episodes_logged
            self.model.episodes_logged = before + 1
            every = stride(before + 1)
            if every > stride(before):
                del self._rows[1::2]
            if before % every == 0:
                success = self._judge(episode)
                judged = None if success is None else int(success)
                outcome = [episode.total_reward, judged, episode.length]
                task = map(episode.task.get, self._names)
                self._rows.append([self.num_timesteps, *task, *outcome])

    def _on_training_end(self) -> None:
        self.write()
