"""Turn the steps of several envs into episodes and samples, for a loop that sees every step."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.driver import Driver
from curriculum_gym.core.order import StartOrder
from curriculum_gym.core.parameters import TEMPERATURE, weight_names
from curriculum_gym.core.parts import Episode
from curriculum_gym.errors import CurriculumError, CurriculumWarning

# Timesteps between updates: often enough to look smooth, and seldom enough to cost nothing.
UPDATE_EVERY = 100
# Steps of one env with no episode's end, after which a task that waits for a reset is reported:
# once the teachers have arrived, and in any case. The first is above MuJoCo's time limit.
_ENDLESS_ON_ARRIVAL, _ENDLESS = 1500, 30_000

Infos = Sequence[Mapping[str, Any]] | Mapping[int, Mapping[str, Any]]


def check_finite(what: str, values: NDArray[Any]) -> None:
    """Refuse rewards ``[T, N]`` or forces ``[T, N, K]`` that hold a NaN or an infinity."""
    if not np.isfinite(values).all():
        place = tuple(np.argwhere(~np.isfinite(values))[0])
        raise CurriculumError(
            f"Env {place[1]} returned a {what} of {values[place]}, and the curriculum will not "
            "move on it. Check the env's reward, and that its simulation is stable on this task."
        )


class Recorder:
    """Collects raw rewards, forces and finished episodes between updates.

    Args:
        n_envs: The number of envs.
        driver: Whom it records for. With none, episodes come as they end, and carry no forces.

    Attributes:
        unstarted: The envs whose next step begins an episode.
        reads_starts: Whether their tasks are read, as an episode's last info may show another.
    """

    def __init__(self, n_envs: int, driver: Driver | None = None) -> None:
        weights = weight_names(driver.setting.parameters) if driver else ()
        self._teachers = driver.teachers if driver else []
        self._weights = weights if driver and driver.needs_forces else ()
        self._awaits_errors = bool(driver and driver.needs_value_errors)
        self._order = StartOrder(n_envs) if driver else StartOrder(n_envs, rounds=0)
        self._rewards: list[Any] = []
        self._forces: list[Any] = []
        self._episodes: list[Episode] = []
        self._returns = np.zeros(n_envs)
        self._force_sums = np.zeros((n_envs, len(self._weights)))
        self._first_tasks: list[Mapping[str, float]] = [{}] * n_envs
        self.unstarted = set(range(n_envs))
        self._clock = 0
        self._began = [0] * n_envs
        self._unvalued: list[tuple[Episode, int, int]] = []  # with its env and its last tick
        self._errors = np.zeros((0, n_envs))
        at_once = {*weights, TEMPERATURE.name}
        self._awaiting_reset = [n for one in self._teachers for n in one.names if n not in at_once]
        self._unended = 0
        self.reads_starts = True

    @property
    def has_episodes(self) -> bool:
        """Whether `drain` would hand over any episode."""
        return bool(self._episodes) and not self._unvalued

    def add_samples(self, rewards: Any, forces: Any = None) -> None:
        """Keep one step's rewards ``[N]`` and forces ``[N, K]``. They must not change later."""
        self._rewards.append(rewards)
        if forces is not None:
            self._forces.append(forces)

    def track_episodes(
        self,
        rewards: NDArray[Any],
        dones: NDArray[np.bool_],
        infos: Infos,
        agent_task: Mapping[str, float] | None = None,
        forces: Any = None,
    ) -> None:
        """Follow each env's episode. ``agent_task`` holds what the infos cannot: a temperature."""
        if self.unstarted:
            starting, self.unstarted = sorted(self.unstarted), set()
            self._order.begin(starting)
            for env in starting if self.reads_starts else ():
                self._first_tasks[env] = {**infos[env].get("task", {}), **(agent_task or {})}
        self._clock += 1
        self._returns += rewards
        if self._weights:
            self._force_sums += forces
        if not len(ended := dones.nonzero()[0]):
            return
        envs, now, tasks, began = ended.tolist(), self._clock, self._first_tasks, self._began
        for env in () if self.reads_starts else envs:
            tasks[env] = infos[env]["task"]
        episodes = [
            Episode.ended(tasks[env], total, now - began[env], infos[env])
            for env, total in zip(envs, self._returns[ended].tolist(), strict=True)
        ]
        if self._weights:
            for episode, sums in zip(episodes, self._force_sums[ended].tolist(), strict=True):
                episode.forces = dict(zip(self._weights, sums, strict=True))
        if self._awaits_errors:
            self._unvalued += [(one, env, now) for one, env in zip(episodes, envs, strict=True)]
        self._episodes += self._order.end(envs, episodes)
        self._restart(envs)

    def watch_for_ends(self, dones: Any) -> None:
        """Be told of each step's ends of episodes, so as to warn if none ever comes."""
        if not self._awaiting_reset:
            return
        self._unended += 1
        if np.any(dones):
            self._awaiting_reset = []
        elif self._unended % _ENDLESS_ON_ARRIVAL == 0 and (
            self._unended >= _ENDLESS or not any(one.obstacle() for one in self._teachers)
        ):
            warnings.warn(
                f"No episode has ended in {self._unended:,} steps of each env, and "
                f"{self._awaiting_reset[0]} changes only at a reset, so the envs are still on "
                "their first task. Give them a time limit, with gym.wrappers.TimeLimit.",
                CurriculumWarning,
                stacklevel=2,
            )
            self._awaiting_reset = []

    def add_value_errors(self, errors: NDArray[Any]) -> None:
        """Take the critic's errors ``[T, N]`` on all the steps tracked since the last call."""
        known = np.concatenate([self._errors, errors])
        first_tick = self._clock - len(known)
        for episode, env, end in self._unvalued:
            own = known[max(end - episode.length - first_tick, 0) : end - first_tick, env]
            episode.value_errors = own.copy()
        self._unvalued = []
        self._errors = known[max(min(self._began) - first_tick, 0) :]

    def abandon(self, envs: Iterable[int]) -> None:
        """Forget the episodes under way in these envs, as they have been reset."""
        if envs := list(envs):
            self._order.abandon(envs)
            self._restart(envs)

    def drain(self) -> dict[str, Any]:
        """Hand over the episodes, rewards and forces collected, as `Driver.hear` takes them."""
        found: dict[str, Any] = {"episodes": []}
        if self.has_episodes:
            found["episodes"], self._episodes = self._episodes, []
        for what, samples in (("reward", self._rewards), ("force", self._forces)):
            values = found[f"{what}s"] = np.array(samples, np.float64) if samples else None
            samples.clear()
            if values is not None:
                check_finite(what, values)
        return found

    def _restart(self, envs: list[int]) -> None:
        self._returns[envs] = 0.0
        if self._weights:
            self._force_sums[envs] = 0.0
        for env in envs:
            self._began[env] = self._clock
        self.unstarted.update(envs)
