"""The plain data that teachers are given, and what a curriculum's parts have in common."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import NDArray

from curriculum_gym.core.parameters import Parameter
from curriculum_gym.core.success import Success, judge
from curriculum_gym.errors import CurriculumError

# What goes to the envs must not grow with the task space.
MAX_MIX = 1000


@dataclass(slots=True)
class Episode:
    """A finished episode.

    Attributes:
        task: The task in force when it began.
        total_reward: Its undiscounted, unnormalised return.
        success: Its last ``info["is_success"]``, if the env reports one.
        progress: Where its task lies on the path. A `Curriculum` fills in this and the next two.
        spot: The index of its task among those that a sampler chooses from.
        at_frontier: False if it rehearsed an earlier task.
        length: Its number of steps.
        info: Its last step's ``info``.
        forces: Each reward weight's term, summed over it, if the teacher ``needs_forces``.
        value_errors: The critic's signed error on each of its steps, ``[length]``, if the
            teacher ``needs_value_errors``.
    """

    task: Mapping[str, float]
    total_reward: float
    success: bool | None = None
    progress: float = 0.0
    spot: int = 0
    at_frontier: bool = True
    length: int = field(default=0, compare=False)
    info: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    forces: Mapping[str, float] = field(default_factory=dict, compare=False)
    value_errors: NDArray[Any] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def ended(
        cls, task: Mapping[str, float], total_reward: float, length: int, info: Mapping[str, Any]
    ) -> "Episode":
        """The episode that ended with this ``info``."""
        success = info.get("is_success")
        judged = None if success is None else bool(success)
        return cls(task, total_reward, judged, 0.0, 0, True, length, info)

    def at(self, progress: float, spot: int, at_frontier: bool) -> "Episode":
        """A copy that knows its place on a path, made many times faster than by ``replace``."""
        return Episode(
            self.task,
            self.total_reward,
            self.success,
            progress,
            spot,
            at_frontier,
            self.length,
            self.info,
            self.forces,
            self.value_errors,
        )

    def succeeded(self, min_return: float | None = None, success: Success | None = None) -> bool:
        """Judge it by ``success``, or else by ``min_return``, or else by ``info["is_success"]``.

        ``success`` is a key of its last ``info``, or a function of the episode.
        """
        verdict = judge(self, success, min_return)
        if verdict is None:
            raise CurriculumError(
                "An episode ended with no info['is_success'], so it cannot be judged. Give a "
                f"min_return (this episode's return was {self.total_reward:g}), name another key "
                "with success=, or have the env report is_success on its last step (in a loop "
                "of your own, give tell success=)."
            )
        return verdict


@dataclass(frozen=True)
class Feedback:
    """What happened since the last update.

    Attributes:
        steps: Timesteps taken, over all envs.
        rewards: Raw rewards, ``[T, N]``.
        forces: ∂reward/∂weight for all of the env's reward weights, ``[T, N, K]``.
        episodes: The episodes that ended, in the order in which they began.
        entropy: The policy's mean entropy in nats, if it was measured anew.
        temperature: The agent's temperature α, if it has one.
    """

    steps: int
    rewards: NDArray[Any] | None = None
    forces: NDArray[Any] | None = None
    episodes: Sequence[Episode] = ()
    entropy: float | None = None
    temperature: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(total := sum([one.total_reward for one in self.episodes])):
            raise CurriculumError(
                f"An episode's return must be a finite number, not {total}, and the curriculum "
                "will not move on it. Check the reward, and that the simulation is stable."
            )


class Draws(int):
    """A default count of episodes, in which those that share a draw count as one."""


@dataclass(frozen=True)
class Setting:
    """The training run that a teacher is about to steer.

    Attributes:
        parameters: All that can be moved, reward weights first.
        horizon: The timesteps that training will take, if known.
        warmup: The timesteps before the agent's first update.
        has_agent: Whether an agent's temperature and entropy are on offer, and logs are read.
        has_critic: Whether value errors are on offer.
        seed: The seed of the teacher's own random choices.
        n_envs: How many episodes run at once: the envs, or the completions of a batch.
        group_size: How many of those share one draw, as the completions of a prompt do.
        has_steps: Whether each step's rewards and forces are on offer.
    """

    parameters: Sequence[Parameter]
    horizon: int | None = None
    warmup: int = 0
    has_agent: bool = False
    has_critic: bool = False
    seed: int = 0
    n_envs: int = 1
    group_size: int = 1
    has_steps: bool = True

    def episodes(self, count: int) -> int:
        """The episodes that give as much evidence here as a default ``count`` does in one env."""
        return count * self.group_size if isinstance(count, Draws) else count

    @property
    def mix_size(self) -> int:
        """The most tasks in a mix: 1,000, or one for each episode of a wider batch."""
        return max(MAX_MIX, self.n_envs)


class Part:
    """A pace, gate or sampler. Name the attributes that change in ``state``; keep them JSON."""

    state: ClassVar[tuple[str, ...]] = ()

    def observe(self, feedback: Feedback) -> None:
        """Take note of what happened since the last update."""

    def logs(self) -> dict[str, float]:
        """Values to log under ``curriculum/``."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """The part's state as plain JSON data."""
        return {name: _copied(getattr(self, name)) for name in self.state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`."""
        for name in self.state:
            setattr(self, name, copy.deepcopy(state[name]))


def _copied(value: Any) -> Any:
    # A sampler's state can be long, and this is several times faster than deepcopy.
    if isinstance(value, list):
        return [_copied(item) if isinstance(item, list | dict) else item for item in value]
    return copy.deepcopy(value) if isinstance(value, dict) else value
