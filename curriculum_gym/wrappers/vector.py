"""Drive a curriculum from a Gymnasium vector env, with no Stable-Baselines3."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from curriculum_gym.core.driver import Driver
from curriculum_gym.core.parameters import Parameter, weight_names
from curriculum_gym.core.raw_rewards import KEYS, RETURN, RawSteps, Totals
from curriculum_gym.core.recorder import UPDATE_EVERY, Recorder, check_finite
from curriculum_gym.core.team import check_disjoint
from curriculum_gym.errors import CurriculumError, check_count, check_format
from curriculum_gym.teachers.specs import Curricula, as_curricula
from curriculum_gym.wrappers.probe import takes_tasks
from curriculum_gym.wrappers.vector_infos import some_infos

# How far one env's samples may run ahead of another's, as their resets fall on different steps.
_MAX_LEAD = 1000
_RESCALERS = (gym.wrappers.vector.NormalizeReward, gym.vector.VectorRewardWrapper)


class CurriculumVectorWrapper(VectorWrapper):
    """Moves the task of every env in a Gymnasium vector env, in any autoreset mode.

    Each of the envs needs a `CurriculumWrapper`. Put this wrapper beneath any that change the
    form of the infos. Every call of ``step`` counts as ``num_envs`` timesteps.

    Args:
        envs: A vector env with a ``call`` method, such as ``gym.make_vec`` returns.
        curriculum: One teacher or several. They are moved in place.
        steps: The timesteps that training will take, for paces that are given none.
        update_every: The timesteps between updates.
        seed: Seeds the teachers' own random choices, together with the first reset's seed.

    >>> import gymnasium as gym
    >>> import curriculum_gym as cg
    >>> course = cg.Curriculum(cg.Line(top_right=(0, 1)), cg.Constant(steps=400))
    >>> envs = CurriculumVectorWrapper(gym.make_vec("CurriculumGridWorld-v0", 4), course)
    >>> _ = envs.reset(seed=0)
    >>> for _ in range(25):
    ...     _ = envs.step(envs.action_space.sample())
    >>> envs.logs()
    {'curriculum/top_right': 0.25, 'curriculum/progress': 0.25}
    """

    def __init__(
        self,
        envs: VectorEnv,
        curriculum: Curricula,
        *,
        steps: int | None = None,
        update_every: int = UPDATE_EVERY,
        seed: int = 0,
    ) -> None:
        super().__init__(envs)
        self.curricula = as_curricula(curriculum)
        self._update_every = check_count("update_every", update_every)
        horizon = None if steps is None else check_count("steps", steps)
        self._has_workers = hasattr(envs.unwrapped, "env_fns")
        parameters = self._find_parameters()
        self._driver = Driver(
            self.curricula, parameters, self.num_envs, horizon, seed, has_steps=True
        )
        if self._has_workers or hasattr(envs.unwrapped, "get_target"):
            check_disjoint([*(one.names for one in self.curricula), self._call("get_target")[0]])
        self._driver.publish(self._call)
        self._recorder = Recorder(self.num_envs, self._driver)
        self._raw = RawSteps([Totals()] * self.num_envs)
        self._no_forces = np.zeros(len(weight_names(parameters)))
        mode = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(envs.unwrapped, "autoreset_mode", mode))
        self._resetting = np.zeros(self.num_envs, bool)
        self._samples: list[deque[Any]] = [deque(maxlen=_MAX_LEAD) for _ in range(self.num_envs)]
        self._pending_steps = 0

    def logs(self) -> dict[str, float]:
        """The values that `CurriculumCallback` would log."""
        return self._driver.logs()

    def state_dict(self) -> dict[str, Any]:
        """The curricula's state, as versioned, plain JSON data."""
        states = self._driver.states()
        return {"format": 1, "curricula": states, "pending_steps": self._pending_steps}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. Reset the envs afterwards."""
        check_format("The saved state", state.get("format"), 1)
        self._driver.load_states(state["curricula"])
        self._pending_steps = state["pending_steps"]
        self._driver.publish(self._call)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all envs, or those in ``options["reset_mask"]``."""
        # Read first, as the vector env takes the mask out of the options.
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        if seed is not None:
            self._driver.reseed(int((seed[0] if isinstance(seed, list) else seed) or 0))
        self._driver.publish(self._call)  # A teacher's state may have been loaded since.
        result = self.env.reset(seed=seed, options=options)
        self._recorder.abandon(np.flatnonzero(mask).tolist())
        self._raw.restart(np.flatnonzero(mask).tolist())
        self._resetting[mask] = False
        return result

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the envs, and update the curricula when it is time."""
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        check_finite("reward", np.asarray(rewards)[None])
        dones = np.logical_or(terminated, truncated)
        if self._driver.needs_episodes or self._driver.needs_samples or self._driver.needs_forces:
            self._record(np.asarray(rewards), dones, infos)
        self._recorder.watch_for_ends(dones)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = dones
        self._pending_steps += self.num_envs
        if self._pending_steps >= self._update_every:
            self._driver.hear(steps=self._pending_steps, **self._recorder.drain())
            self._driver.publish(self._call)
            self._pending_steps = 0
        return observations, rewards, terminated, truncated, infos

    def _record(self, rewards: np.ndarray, dones: np.ndarray, infos: dict[str, Any]) -> None:
        driver, recorder = self._driver, self._recorder
        final = infos.get("final_info", infos) if self._mode == AutoresetMode.SAME_STEP else infos
        # Taking infos out of the columns is slow, so only those that will be read are.
        if "task" in infos.get("final_info", ()) and not len(self._no_forces):
            recorder.reads_starts = False  # Only weights can change within an episode.
        starting = recorder.unstarted if recorder.reads_starts and driver.needs_episodes else ()
        steps = some_infos(infos, [*starting], ["task"])
        steps |= some_infos(final, dones.nonzero()[0].tolist())
        # A step that only resets is no part of an episode.
        fillers = self._resetting.nonzero()[0].tolist()
        forces = None
        if driver.needs_forces or RETURN in infos or RETURN in final:
            paid = some_infos(infos, np.flatnonzero(~dones).tolist(), ["forces", *KEYS])
            paid |= {env: {"forces": self._no_forces} for env in fillers}
            each = [paid[env] if env in paid else steps[env] for env in range(self.num_envs)]
            rewards, forces = self._raw.read(rewards, each, driver.needs_forces)
        if driver.needs_episodes:
            recorder.track_episodes(rewards, dones, steps, forces=forces)
            recorder.abandon(fillers)
        if not (driver.needs_samples or driver.needs_forces):
            return
        if self._mode != AutoresetMode.NEXT_STEP:
            recorder.add_samples(rewards.copy(), forces)
            return
        for index in np.flatnonzero(~self._resetting).tolist():
            self._samples[index].append((rewards[index], forces and forces[index]))
        while all(self._samples):
            row, row_forces = zip(*(queue.popleft() for queue in self._samples), strict=True)
            recorder.add_samples(row, row_forces if forces else None)

    def _call(self, method: str, *arguments: Any) -> Sequence[Any]:
        return self.env.unwrapped.call(method, *arguments)  # type: ignore[attr-defined]

    def _find_parameters(self) -> Sequence[Parameter]:
        if not hasattr(self.env.unwrapped, "call"):
            raise CurriculumError(
                f"{type(self.env.unwrapped).__name__} cannot be given tasks. Use gym.make_vec(..., "
                "vectorization_mode='sync', wrappers=[...]), with a CurriculumWrapper in the list."
            )
        if not takes_tasks(self.env):
            raise CurriculumError(
                "The envs have no CurriculumWrapper. Add one to each, with gym.make_vec(..., "
                "wrappers=[functools.partial(CurriculumWrapper, attributes=...)])."
            )
        layer: Any = self.env
        while isinstance(layer, VectorWrapper) and not self._has_workers:
            if isinstance(layer, _RESCALERS):
                raise CurriculumError(
                    f"{type(layer).__name__} hides a batched env's raw rewards. Put it outside "
                    "the CurriculumVectorWrapper."
                )
            layer = layer.env
        return self._call("get_parameters")[0]
