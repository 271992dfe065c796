"""Run teachers from the steps of a single env, for a wrapper that was given its own."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import Parameter
from curriculum_gym.core.raw_rewards import RawSteps, Totals
from curriculum_gym.core.recorder import Recorder
from curriculum_gym.errors import own_copy
from curriculum_gym.teachers.specs import Curricula, as_curricula


class OwnTeachers(Driver):
    """Drives copies of the given teachers, as envs in one process share their arguments."""

    def __init__(self, given: Curricula, parameters: Sequence[Parameter]) -> None:
        teachers = [own_copy("A teacher", teacher) for teacher in as_curricula(given)]
        super().__init__(teachers, parameters, has_steps=True)
        self._recorder, self._raw = Recorder(1, self), RawSteps([Totals()])
        self._has_begun = False

    def begin_episode(self, call: Callable[..., object], seed: int | None = None) -> None:
        """Forget the episode under way. A state may have been loaded, so publish again."""
        if seed is not None or not self._has_begun:
            # As the env's own chance does, the teachers' differs between envs that have no seed.
            self.reseed(secrets.randbits(32) if seed is None else seed)
        self._has_begun = True
        self._recorder.abandon([0])
        self._raw.restart([0])
        self.publish(call)

    def step(
        self, reward: float, done: bool, info: dict[str, Any], call: Callable[..., object]
    ) -> None:
        """Update on one step, and publish."""
        rewards, forces = self._raw.read(np.array([reward]), [info], self.needs_forces)
        self._recorder.add_samples(rewards, forces)
        if self.needs_episodes:
            self._recorder.track_episodes(rewards, np.array([done]), [info], forces=forces)
        self._recorder.watch_for_ends(done)
        self.hear(steps=1, **self._recorder.drain())
        self.publish(call)
