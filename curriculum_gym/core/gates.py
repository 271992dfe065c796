"""Gates: whether the agent is ready for progress to move."""

from enum import IntEnum

from curriculum_gym.core.parts import Draws, Feedback, Part, Setting
from curriculum_gym.core.success import Success, check_success
from curriculum_gym.errors import CurriculumError, check_count, check_number

_WINDOW, _FEWEST = Draws(50), Draws(20)


class Verdict(IntEnum):
    """A gate's answer. Of several gates, the lowest answer wins."""

    RETREAT = -1
    HOLD = 0
    ADVANCE = 1


class Gate(Part):
    """Decides whether progress may move.

    Attributes:
        judges_episodes: Whether the agent must earn each move with fresh episodes.
        needs_entropy: Whether it reads ``feedback.entropy``.
        boosts: Whether `temperature_factor` can be above 1.
        patience: Timesteps with no new ground before the curriculum warns of a stall.
            None means 50,000 (or 3,000 for each env), kept between a fifth and a half of the run.
        timeout: Timesteps after which it lets the curriculum move on, though still closed.
    """

    judges_episodes: bool = False
    needs_entropy: bool = False
    boosts: bool = False
    patience: int | None = None
    timeout: int | None = None

    def prepare(self, setting: Setting, staged: bool) -> None:
        """Fit the gate to the run. ``staged`` says that the pace moves in jumps."""

    def verdict(self, progress: float) -> Verdict:
        """Whether to advance from ``progress``, hold or retreat."""
        raise NotImplementedError

    def has_evidence(self) -> bool:
        """Whether it has seen enough of the frontier for a closed verdict to mean failure."""
        return True

    def reason(self) -> str:
        """Why the gate is closed, and what might help."""
        return "it has not opened."

    def temperature_factor(self) -> float:
        """The factor by which the agent's entropy bonus should be raised for now."""
        return 1.0


class SuccessGate(Gate):
    """Opens while enough recent episodes at the frontier succeed.

    An episode counts by the task that it ran under, so rehearsed episodes and stragglers from
    an earlier stage never open the gate.

    Args:
        threshold: The success rate at which the gate opens.
        min_return: An episode succeeds if its return is at least this. By default, the env's
            ``info["is_success"]`` decides.
        success: Another key of an episode's last ``info``, or a function of the `Episode`.
        window: The most episodes that the rate is taken over.
        min_episodes: The fewest. By default 20, or the window if that is smaller.
        hysteresis: Once open, the gate stays so until the rate is this far below the threshold.
        retreat: Back off while the rate is below this. By default, never.
        reach: Under a smooth pace, episodes count while they are this near in progress.
        patience: Timesteps with no new ground before a warning. See `Gate`.
        timeout: Timesteps of holding after which it gives way, with a warning. By default, never.
    """

    state = ("places", "outcomes", "is_open")
    judges_episodes = True

    def __init__(
        self,
        threshold: float = 0.8,
        *,
        min_return: float | None = None,
        success: Success | None = None,
        window: int = _WINDOW,
        min_episodes: int | None = None,
        hysteresis: float = 0.05,
        retreat: float | None = None,
        reach: float = 0.05,
        patience: int | None = None,
        timeout: int | None = None,
    ) -> None:
        self.threshold = check_number("threshold", threshold, 0, 1)
        self.min_return = None if min_return is None else check_number("min_return", min_return)
        self.success = check_success(success, min_return)
        self.window = check_count("window", window)
        fewest = min(_FEWEST, self.window) if min_episodes is None else min_episodes
        self.min_episodes = check_count("min_episodes", fewest)
        if self.min_episodes > self.window:
            raise CurriculumError(
                f"A window of {self.window} never holds min_episodes={self.min_episodes}. "
                "Raise the window."
            )
        self.hysteresis = check_number("hysteresis", hysteresis, 0, 1)
        if isinstance(retreat, bool):
            raise CurriculumError("retreat is the success rate to back off under, such as 0.3.")
        self.retreat = None if retreat is None else check_number("retreat", retreat, 0, threshold)
        self.reach = check_number("reach", reach, 0, 1)
        self.patience = None if patience is None else check_count("patience", patience)
        self.timeout = None if timeout is None else check_count("timeout", timeout)
        self.places: list[float] = []
        self.outcomes: list[bool] = []
        self.is_open = False
        self._staged = False
        self._window, self._fewest = self.window, self.min_episodes

    @property
    def success_rate(self) -> float:
        """The share of successes among the episodes that count; 0 if there are none."""
        return sum(self.outcomes) / max(len(self.outcomes), 1)

    def prepare(self, setting: Setting, staged: bool) -> None:
        self._staged = staged
        self._window = setting.episodes(self.window)
        if setting.group_size > 1:  # The last few completions of a batch are of one prompt.
            self._window = max(self._window, setting.n_envs)
        self._fewest = setting.episodes(self.min_episodes)
        if self._fewest > self.min_episodes:  # A group says somewhat more than one episode does.
            self._fewest = self._fewest * 3 // 4
        if not isinstance(self.window, Draws):
            self._fewest = min(self._fewest, self.window)

    def observe(self, feedback: Feedback) -> None:
        for episode in feedback.episodes:
            if episode.at_frontier:
                self.outcomes.append(episode.succeeded(self.min_return, self.success))
                self.places.append(episode.progress)

    def verdict(self, progress: float) -> Verdict:
        self._forget_distant(progress)
        if not self.has_evidence():
            self.is_open = False
            return Verdict.HOLD
        rate = self.success_rate
        bar = self.threshold - (self.hysteresis if self.is_open else 0.0)
        if self.retreat is not None and rate < self.retreat:
            self.is_open = False
            return Verdict.RETREAT
        self.is_open = rate >= bar - 1e-12
        return Verdict.ADVANCE if self.is_open else Verdict.HOLD

    def has_evidence(self) -> bool:
        return len(self.outcomes) >= self._fewest

    def reason(self) -> str:
        count = len(self.outcomes)
        if not self.has_evidence():
            return (
                f"only {count} of the {self._fewest} episodes that it needs have ended on "
                "this task. Train for longer, or check that episodes end."
            )
        return (
            f"{self.success_rate:.0%} of the last {count} episodes succeeded, and it needs "
            f"{self.threshold:.0%}. Lower the threshold, start easier, or take smaller steps."
        )

    def logs(self) -> dict[str, float]:
        values = {"success_rate": self.success_rate, "success_threshold": self.threshold}
        return values if self.outcomes else {}

    def _forget_distant(self, progress: float) -> None:
        reach = 1e-9 + (0.0 if self._staged else self.reach)
        near = [i for i, place in enumerate(self.places) if abs(place - progress) <= reach]
        self.places = [self.places[i] for i in near[-self._window :]]
        self.outcomes = [self.outcomes[i] for i in near[-self._window :]]


class EntropyGate(Gate):
    """Holds while the policy's entropy is low.

    Holding alone restores no entropy, so the gate can also raise the agent's entropy bonus.

    Args:
        min_entropy: The entropy in nats, summed over action heads, under which it closes.
        hysteresis: Once closed, it stays so until entropy is this many nats above the minimum.
        boost: The factor on the agent's entropy coefficient while entropy is low.
        patience: Timesteps with no new ground before a warning. See `Gate`.
        timeout: Timesteps of holding after which it gives way, with a warning. By default, never.
    """

    state = ("entropy", "is_low")
    needs_entropy = True

    def __init__(
        self,
        min_entropy: float,
        *,
        hysteresis: float = 0.05,
        boost: float = 1.0,
        patience: int | None = None,
        timeout: int | None = None,
    ) -> None:
        self.min_entropy = check_number("min_entropy", min_entropy)
        self.hysteresis = check_number("hysteresis", hysteresis, 0)
        self.boost = check_number("boost", boost, 1)
        self.boosts = self.boost > 1
        self.patience = None if patience is None else check_count("patience", patience)
        self.timeout = None if timeout is None else check_count("timeout", timeout)
        self.entropy: float | None = None
        self.is_low = False

    def observe(self, feedback: Feedback) -> None:
        if feedback.entropy is not None:
            self.entropy = check_number("The policy's entropy", feedback.entropy)
            self.is_low = self.entropy < self.min_entropy + (self.hysteresis if self.is_low else 0)

    def verdict(self, progress: float) -> Verdict:
        return Verdict.HOLD if self.entropy is None or self.is_low else Verdict.ADVANCE

    def reason(self) -> str:
        if self.entropy is None:
            return "the policy's entropy has not been measured yet. Wait for its first update."
        return (
            f"the policy's entropy is {self.entropy:.3g} nats, and it needs "
            f"{self.min_entropy + self.hysteresis:.3g}. Raise boost, or lower min_entropy."
        )

    def temperature_factor(self) -> float:
        return self.boost if self.is_low else 1.0

    def logs(self) -> dict[str, float]:
        if self.entropy is None:
            return {}
        return {"entropy": self.entropy, "entropy_threshold": self.min_entropy}
