"""A compact replay buffer whose rewards follow the current reward weights."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import get_obs_shape
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from curriculum_gym.agents.replay import buffer_file
from curriculum_gym.agents.replay.observation_ring import ObservationRing
from curriculum_gym.callbacks.reward_table import RewardTable
from curriculum_gym.errors import CurriculumError, check_count, check_format, check_number

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class RelabelBuffer(ReplayBuffer):
    """Keeps each step's reward features, and computes rewards when it samples.

    Pass it as ``replay_buffer_class`` to SAC, TD3 or DQN. The features are ``info["forces"]``; an
    env without them gets its plain rewards back. Observations are stored once, and float64 ones
    as float32.

    Args:
        optimize_memory_usage: Has no effect, as the buffer is always compact.
        handle_timeout_termination: Whether to bootstrap through a time limit.
        n_steps: The length of the returns that are sampled.
        gamma: The agent's discount, which returns longer than one step need.

    >>> buffer = RelabelBuffer(100, spaces.Discrete(3), spaces.Discrete(2), device="cpu")
    >>> info = {"task": {"speed": 1.0}, "forces": np.array([2.0])}
    >>> buffer.add(*np.array([[0], [1], [0], [2.5], [False]]), [info])
    >>> buffer.set_weights({"speed": 3.0})
    >>> buffer.sample(1).rewards
    tensor([[6.5000]])
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        device: th.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        n_steps: int = 1,
        gamma: float | None = None,
    ) -> None:
        self._is_dict = isinstance(observation_space, spaces.Dict)
        parts = dict(observation_space) if self._is_dict else {"": observation_space}  # type: ignore[call-overload]
        for space in (*parts.values(), action_space):
            if not isinstance(space, _ARRAY_SPACES):
                raise CurriculumError(
                    f"RelabelBuffer cannot store a {type(space).__name__} space here. Use arrays "
                    "or one Dict of them, for example through gymnasium's FlattenObservation."
                )
        rows = max(check_count("buffer_size", buffer_size) // n_envs, 1)
        # ReplayBuffer's own constructor would allocate the arrays that this class does without.
        BaseBuffer.__init__(self, rows, observation_space, action_space, device, n_envs)
        self.optimize_memory_usage = False
        self.handle_timeout_termination = handle_timeout_termination
        self._set_returns(n_steps, gamma)
        self._rings = {
            key: ObservationRing(rows, n_envs, get_obs_shape(space), self._narrow(space))  # type: ignore[arg-type]
            for key, space in parts.items()
        }
        self.observations = self._by_key(lambda ring: ring.observations)
        self.actions = np.zeros((rows, n_envs, self.action_dim), self._narrow(action_space))
        self.dones = np.zeros((rows, n_envs), bool)
        self.timeouts = np.zeros((rows, n_envs), bool)
        self._is_last = np.zeros((rows, n_envs), bool)  # the next row belongs to another episode
        self.reward_table = RewardTable(rows, n_envs)

    def _narrow(self, space: spaces.Space) -> Any:
        return self._maybe_cast_dtype(space.dtype)

    def _by_key(self, read: Callable[[ObservationRing], np.ndarray]) -> Any:
        arrays = {key: read(ring) for key, ring in self._rings.items()}
        return arrays if self._is_dict else arrays[""]

    @property
    def _newest(self) -> int:
        return (self.pos - 1) % self.buffer_size

    @property
    def weights(self) -> dict[str, float]:
        """The reward weights that samples are labelled with."""
        return self.reward_table.weights

    @property
    def rewards(self) -> np.ndarray:  # type: ignore[override]
        """A read-only copy ``[filled rows, n_envs]`` of the rewards under ``weights``."""
        rewards = self.reward_table[: self.size()].copy()
        rewards.flags.writeable = False
        return rewards

    def set_weights(self, weights: Mapping[str, float] | None) -> None:
        """Label samples with these reward weights from now on.

        A weight that was never set follows the first env's newest ``info["task"]``. ``None``
        returns them all to that.
        """
        self.reward_table.choose(weights)

    def match_agent(self, model: OffPolicyAlgorithm) -> None:
        """Take ``n_steps`` and ``gamma`` from the agent: SB3 gives neither to a custom buffer."""
        if 1 < model.n_steps != self.n_steps > 1:
            raise CurriculumError(
                f"The agent has n_steps={model.n_steps} and its buffer has n_steps={self.n_steps}. "
                "Give only one of them."
            )
        self._set_returns(max(model.n_steps, self.n_steps), model.gamma)
        self.reward_table.rejoin()

    def _set_returns(self, n_steps: int, gamma: float | None) -> None:
        self.n_steps = check_count("n_steps", n_steps)
        if gamma is None and self.n_steps > 1:
            raise CurriculumError(
                f"n_steps={n_steps} needs the agent's discount too: "
                f"replay_buffer_kwargs={{'n_steps': {n_steps}, 'gamma': ...}}."
            )
        self.gamma = None if gamma is None else check_number("gamma", gamma, 0, 1)

    def add(
        self,
        obs: Any,
        next_obs: Any,
        action: np.ndarray,
        reward: np.ndarray,
        done: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        """Store one step of every env."""
        row, previous = self.pos, self._newest if self.size() else None
        self.reward_table.add(row, reward, infos)
        if not self._is_dict:
            obs, next_obs = {"": obs}, {"": next_obs}
        for key, ring in self._rings.items():
            # An observation that does not follow on reveals a reset that no `done` announced.
            self._is_last[self._newest] |= ring.add(row, previous, obs[key], next_obs[key])
        self.actions[row] = np.reshape(action, (self.n_envs, self.action_dim))
        self.dones[row] = self._is_last[row] = done
        if self.handle_timeout_termination:
            self.timeouts[row] = [info.get("TimeLimit.truncated", False) for info in infos]
        self.pos = (row + 1) % self.buffer_size
        self.full = self.full or self.pos == 0

    def end_episodes(self) -> None:
        """Note that the envs were reset. Returns stop at the newest step, and bootstrap there."""
        self._is_last[self._newest] = True

    def reset(self) -> None:
        """Forget every step. Weights given to ``set_weights`` stay."""
        super().reset()
        self.reward_table.restore({**self.reward_table.state(), "reported": None})
        for ring in self._rings.values():
            ring.clear()

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        """Draw transitions uniformly, with the same random numbers as SB3's buffers use."""
        if not self.size():
            raise CurriculumError("The buffer is empty. Collect or load some steps first.")
        return self._get_samples(np.random.randint(0, self.size(), size=batch_size), env)

    def _get_samples(self, batch_inds: np.ndarray, env: VecNormalize | None = None) -> Any:
        first = batch_inds * self.n_envs + np.random.randint(0, self.n_envs, size=len(batch_inds))
        if self.n_steps == 1:
            last, discounts = first, None
            rewards = self._normalize_reward(self.reward_table[divmod(first, self.n_envs)], env)
        else:
            last, rewards, discounts = self._returns(first, env)
        observations = self._by_key(lambda ring: ring.take(first))
        following = self._by_key(lambda ring: ring.take_next(last, self._newest))
        terminated = self.dones.take(last) & ~self.timeouts.take(last)
        return (DictReplayBufferSamples if self._is_dict else ReplayBufferSamples)(
            observations=self._tensors(self._normalize_obs(observations, env)),
            actions=self._tensors(self.actions.reshape(-1, self.action_dim).take(first, axis=0)),
            next_observations=self._tensors(self._normalize_obs(following, env)),
            dones=self._column(terminated),
            rewards=self._column(rewards),
            discounts=None if discounts is None else self._column(discounts),
        )

    def _returns(self, first: np.ndarray, env: VecNormalize | None) -> tuple[np.ndarray, ...]:
        """Return the last cell, Σ_{k<m} γᵏ r_k and γᵐ, over the m ≤ n steps that follow on."""
        assert self.gamma is not None
        steps = np.arange(self.n_steps)
        cells = (first[:, None] + steps * self.n_envs) % self.dones.size
        stops = self._is_last.take(cells) | (cells // self.n_envs == self._newest)
        stops[:, -1] = True
        final = stops.argmax(axis=1)
        rewards = self._normalize_reward(self.reward_table[divmod(cells, self.n_envs)], env)
        returns = np.where(steps <= final[:, None], rewards, 0) @ self.gamma**steps
        return cells[np.arange(len(first)), final], returns, self.gamma ** (final + 1)

    def _tensors(self, arrays: Any) -> Any:
        if isinstance(arrays, dict):
            return {key: self._tensors(array) for key, array in arrays.items()}
        return th.from_numpy(arrays).to(self.device)

    def _column(self, values: np.ndarray) -> th.Tensor:
        return self._tensors(values.astype(np.float32)[:, None])

    def save(self, path: buffer_file.File) -> None:
        """Write the filled rows to exactly ``path``, with no pickle and no copy in memory."""
        buffer_file.write(path, self._header(), self._contents())

    def load(self, path: buffer_file.File) -> None:
        """Replace the contents with what ``save`` wrote.

        A file that does not fit this buffer leaves it as it was. One that turns out to be damaged
        part of the way through leaves it empty.
        """
        with buffer_file.opened(path) as (header, archive):
            for name, value in self._layout().items():
                if header["layout"][name] != value:
                    raise CurriculumError(
                        f"{path} was saved with {name} = {header['layout'][name]}, but this buffer "
                        f"has {value}. Build the agent with the saved setting."
                    )
            try:
                with self._filling(header, header["format_version"]) as contents:
                    buffer_file.read_into(archive, contents)
            except BaseException:
                self.reset()
                raise

    def _layout(self) -> dict[str, Any]:
        space = self.observation_space
        parts = space.items() if isinstance(space, spaces.Dict) else [("", space)]
        return {
            "n_envs": self.n_envs,
            "buffer_size": self.buffer_size * self.n_envs,
            "observation_space": ", ".join(f"{k} {_describe(v)}".strip() for k, v in parts),
            "action_space": _describe(self.action_space),
        }

    def _header(self) -> dict[str, Any]:
        position = {"pos": self.pos, "full": self.full}
        return {"layout": self._layout(), **position, "weights": self.reward_table.state()}

    @contextmanager
    def _filling(self, header: Mapping[str, Any], version: int) -> Iterator[buffer_file.Contents]:
        self.reset()
        self.pos, self.full = header["pos"], header["full"]
        self.reward_table.restore(header["weights"])
        yield self._contents(version)
        if version == 1:
            self.reward_table.migrate_remainders(self.size())

    def _contents(self, version: int = buffer_file.FORMAT_VERSION) -> buffer_file.Contents:
        filled = self.size()
        for name in ("actions", "dones", "timeouts", "_is_last"):
            yield name.lstrip("_"), [getattr(self, name)[:filled]]
        yield from self.reward_table.contents(filled, version)
        for index, ring in enumerate(self._rings.values()):
            for name, pieces in ring.contents(filled):
                yield f"{name}_{index}", pieces

    def __getstate__(self) -> dict[str, Any]:
        """Give pickle, and so the stock agents' ``save_replay_buffer``, the filled rows only."""
        kept = ("observation_space", "action_space", "n_envs", "handle_timeout_termination")
        arguments = {name: getattr(self, name) for name in (*kept, "device", "n_steps", "gamma")}
        return {
            "format_version": buffer_file.FORMAT_VERSION,
            "arguments": {"buffer_size": self.buffer_size * self.n_envs, **arguments},
            "header": self._header(),
            "contents": dict(self._contents()),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format("The replay buffer", state["format_version"], buffer_file.FORMAT_VERSION)
        RelabelBuffer.__init__(self, **state["arguments"])
        with self._filling(state["header"], state["format_version"]) as contents:
            for name, pieces in contents:
                for piece, saved in zip(pieces, state["contents"][name], strict=True):
                    piece[...] = saved


def _describe(space: spaces.Space) -> str:
    sizes = getattr(space, "nvec", getattr(space, "n", space.shape))
    return f"{type(space).__name__}({np.asarray(sizes).tolist()}, {space.dtype})"
