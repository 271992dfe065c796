"""Notice when one answer format drives out the others, hold a curriculum, or pay for variety."""

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from curriculum_gym.core.gates import Gate, Verdict
from curriculum_gym.core.parts import Feedback
from curriculum_gym.errors import CurriculumError, CurriculumWarning, check_count, check_number
from curriculum_gym.language.rewards import Reward, Scores, gather, tap, text_of

OTHER = "other"
Pattern = str | re.Pattern[str] | Callable[[str], object]


class FormatMonitor:
    """Logs the share of each answer format in TRL's batches, and warns when one takes over.

    It logs ``formats/<name>``, ``formats/other`` and ``formats/entropy``, in nats. Every figure is
    of one batch, over all processes, so the monitor has nothing to put in a checkpoint.

    Args:
        formats: For each format's name, a regular expression to search a completion for, or a
            function of its text. The first that matches counts.
        limit: A format has taken over when it has more than this share of the completions that
            are in any format.
        patience: The trainer's steps that this must last before the warning.
        bonus: A completion in one of the formats earns ``bonus × (1 − that format's share)`` more.
            Keep it well under the gap between the rewards of a right and a wrong answer.

    >>> monitor = FormatMonitor({"code": "```", "words": str.isalpha})
    >>> monitor.shares(["```x```", "ten", "two", "?"])
    {'code': 0.25, 'words': 0.5, 'other': 0.25}
    """

    def __init__(
        self,
        formats: Mapping[str, Pattern],
        *,
        limit: float = 0.95,
        patience: int = 10,
        bonus: float = 0.0,
    ) -> None:
        if not isinstance(formats, Mapping) or len(formats) < 2:
            raise CurriculumError(
                "Name two formats or more, like {'code': '```', 'boxed': r'\\\\boxed'}, "
                f"not {formats!r}."
            )
        self._tests = {name: _as_test(name, pattern) for name, pattern in formats.items()}
        self.limit = check_number("limit", limit, 1 / len(formats), 1)
        if self.limit == 1:
            raise CurriculumError("No share can be above limit=1. Use 0.99.")
        self.patience = check_count("patience", patience, low=0)
        self.bonus = check_number("bonus", bonus, 0)
        self._leader: str | None = None
        self._since = 0
        self._warned: set[str] = set()

    def classify(self, text: str) -> str:
        """The name of the first format that ``text`` has, or ``"other"``."""
        return next((name for name, test in self._tests.items() if test(text)), OTHER)

    def shares(self, texts: Sequence[str]) -> dict[str, float]:
        """The share of ``texts`` in each format, and in none."""
        return self._tally([self.classify(text) for text in texts])

    def watch(self, reward: Reward) -> Reward:
        """Wrap one of the trainer's reward functions. It then also pays the bonus, if any."""
        return tap(reward, self._hear)

    def gate(self, window: int = 128, patience: int | None = None) -> "FormatGate":
        """A gate that holds a `Curriculum` while one format has taken over.

        Args:
            window: The latest completions that the shares are taken over, or else a whole batch.
            patience: The trainer's steps with no new ground before the curriculum warns.
        """
        return FormatGate(self, window, patience)

    def _tally(self, names: Sequence[str]) -> dict[str, float]:
        return {name: names.count(name) / max(len(names), 1) for name in (*self._tests, OTHER)}

    def _hear(self, scores: Scores, batch: Mapping[str, Any]) -> Scores:
        names = [self.classify(text_of(completion)) for completion in batch["completions"]]
        shares = self._tally(gather(names))
        for name, value in (shares | {"entropy": format_entropy(shares)}).items():
            batch["log_metric"](f"formats/{name}", value)
        leader = OTHER if shares[OTHER] == 1 else takeover(shares, self.limit)
        self._warn_of(leader, batch["trainer_state"].global_step)
        # Wrong answers earn it too. A format that is seldom right would otherwise still die out.
        return [
            score if score is None or name == OTHER else score + self.bonus * (1 - shares[name])
            for score, name in zip(scores, names, strict=True)
        ]

    def _warn_of(self, leader: str | None, step: int) -> None:
        if leader != self._leader or step < self._since:
            self._leader, self._since = leader, step
        if leader is None or leader in self._warned or step - self._since < self.patience:
            return
        self._warned.add(leader)
        if leader == OTHER:
            message = (
                f"No completion has been in any of the formats since step {self._since + 1}. Try "
                "the patterns on one, with monitor.classify(text)."
            )
        else:
            message = (
                f"The format {leader!r} has taken over: since step {self._since + 1} it has had "
                f"more than {self.limit:.0%} of the answers. To keep the others, restart from an "
                "earlier checkpoint, and give the monitor a bonus for rare formats, like bonus=0.1."
            )
        warnings.warn(message, CurriculumWarning, stacklevel=2)


class FormatGate(Gate):
    """Holds while one answer format has taken over. `FormatMonitor.gate` makes it."""

    state = ("recent",)

    def __init__(self, monitor: FormatMonitor, window: int, patience: int | None) -> None:
        self.monitor = monitor
        self.window = check_count("window", window, low=2)
        self.patience = None if patience is None else check_count("patience", patience)
        self.recent: list[str] = []

    def observe(self, feedback: Feedback) -> None:
        for episode in feedback.episodes:
            if "completion" not in episode.info:
                raise CurriculumError(
                    "A format gate reads info['completion'], and this episode has none. Use it "
                    "in a PromptCurriculum."
                )
            self.recent.append(self.monitor.classify(episode.info["completion"]))
        del self.recent[: -max(self.window, len(feedback.episodes))]

    def verdict(self, progress: float) -> Verdict:
        return Verdict.HOLD if self._leader() else Verdict.ADVANCE

    def reason(self) -> str:
        return (
            f"the format {self._leader()!r} has more than {self.monitor.limit:.0%} of the recent "
            "answers. Holding alone brings no format back: give the monitor a bonus."
        )

    def _leader(self) -> str | None:
        return takeover(self.monitor._tally(self.recent), self.monitor.limit)


def format_entropy(shares: Mapping[str, float]) -> float:
    """H = −Σ pᵢ ln pᵢ, where pᵢ is a format's share of the completions that are in any format.

    >>> round(format_entropy({"code": 0.25, "words": 0.25, "other": 0.5}), 4)  # ln 2
    0.6931
    """
    named = [share for name, share in shares.items() if name != OTHER and share]
    return sum(share * math.log(sum(named) / share) for share in named) / (sum(named) or 1.0)


def takeover(shares: Mapping[str, float], limit: float) -> str | None:
    """The format with more than ``limit`` of the completions that are in any format, if one has."""
    named = {name: share for name, share in shares.items() if name != OTHER}
    leader = max(named, key=named.__getitem__)
    return leader if named[leader] > limit * sum(named.values()) else None


def _as_test(name: str, pattern: Pattern) -> Callable[[str], object]:
    if name in (OTHER, "entropy"):
        raise CurriculumError(f"The monitor logs formats/{name} itself. Rename that format.")
    if callable(pattern):
        return pattern
    try:
        return re.compile(pattern).search
    except (re.error, TypeError) as error:
        raise CurriculumError(
            f"The format {name!r} is {pattern!r}, which is no regular expression ({error}). For "
            "plain text, use re.escape."
        ) from None
