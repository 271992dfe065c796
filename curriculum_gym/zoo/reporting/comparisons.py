"""Test the reference arm against each rival, at the end and for speed, and put that in words."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from curriculum_gym.zoo.reporting import statistics
from curriculum_gym.zoo.reporting.formatting import format_score
from curriculum_gym.zoo.reporting.results import ArmResult, known
from curriculum_gym.zoo.reporting.statistics import Estimate
from curriculum_gym.zoo.reporting.traces import Array


class Outcome(StrEnum):
    """How a rival stands against the reference arm."""

    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "no clear difference"
    TOO_FEW = "too few seeds"
    TIED = "tied"
    IDENTICAL = "identical runs"
    OTHER_TASK = "another task"


class Verdict(NamedTuple):
    """The outcome of one test, and a sentence that says it."""

    outcome: Outcome
    text: str
    p_value: float | None = None

    @property
    def is_clear(self) -> bool:
        """Whether one arm beat the other by more than chance."""
        return self.outcome in (Outcome.BETTER, Outcome.WORSE)


class Comparison(NamedTuple):
    """The reference arm against a rival. ``speed`` is None where the seeds can show nothing."""

    rival: ArmResult
    final: Verdict
    improvement: Estimate | None = None
    speed: Verdict | None = None


def comparisons(reference: ArmResult, rivals: Sequence[ArmResult]) -> list[Comparison]:
    """One for each rival, in their order."""
    untested = [_untested(reference, rival) for rival in rivals]
    tested = [rival for rival, verdict in zip(rivals, untested, strict=True) if not verdict]
    finals = _tests(reference.scores, [rival.scores for rival in tested])
    speeds = _tests(known(reference.areas), [known(rival.areas) for rival in tested])
    results = (
        Comparison(
            rival,
            _at_the_end(reference, rival, *final, statistics.seeds_needed(len(tested))),
            statistics.estimate(
                statistics.probability_of_improvement, reference.scores, rival.scores
            ),
            _for_speed(reference, rival, *speed),
        )
        for rival, final, speed in zip(tested, finals, speeds, strict=True)
    )
    return [
        Comparison(rival, verdict) if verdict else next(results)
        for rival, verdict in zip(rivals, untested, strict=True)
    ]


def _tests(ours: Array, rivals: Sequence[Array]) -> list[tuple[Outcome, float]]:
    """Each rival's outcome and p-value, corrected for the number of rivals."""

    def outcome(theirs: Array, p_value: float) -> Outcome:
        fewest = min(len(ours), len(theirs))
        if p_value <= statistics.SIGNIFICANCE and fewest >= statistics.MIN_SEEDS:
            is_behind = statistics.probability_of_improvement(ours, theirs) > 0.5
            return Outcome.WORSE if is_behind else Outcome.BETTER
        if fewest and np.ptp([*ours, *theirs]) == 0:
            return Outcome.TIED
        can_tell = statistics.can_tell(len(ours), len(theirs), len(rivals))
        return Outcome.UNCLEAR if can_tell else Outcome.TOO_FEW

    raw = [statistics.rank_test(ours, theirs) for theirs in rivals]
    p_values = statistics.holm(raw) if raw else []
    return [(outcome(theirs, p), p) for theirs, p in zip(rivals, p_values, strict=True)]


def _at_the_end(
    reference: ArmResult, rival: ArmResult, outcome: Outcome, p_value: float, needed: int
) -> Verdict:
    winner, loser = (rival, reference) if outcome == Outcome.BETTER else (reference, rival)
    pair = f"{reference.quoted} and {rival.quoted}"
    counts = len(reference.runs), len(rival.runs)
    seeds = f"{counts[0]} and {counts[1]} seeds"
    if counts[0] == counts[1]:
        seeds = f"{counts[0]} seed{'s' * (counts[0] > 1)} each"
    share = statistics.probability_of_improvement(winner.scores, loser.scores)
    texts = {
        Outcome.TOO_FEW: f"The seeds are too few to tell {pair} apart: with {seeds}, even a clean "
        f"sweep could be chance. Run at least {needed} each.",
        Outcome.UNCLEAR: f"There is no clear difference between {pair} at the end "
        f"(p = {p_value:.2g}). Either there is none, or {seeds} are too few to show it.",
        Outcome.TIED: f"Every run of {pair} ended with the same score.",
    }
    clear = (
        f"{winner.quoted} ended above {loser.quoted} in {share:.0%} of all pairs of their runs, "
        f"which is unlikely to be chance (p = {p_value:.2g}, with {seeds})."
    )
    return Verdict(outcome, texts.get(outcome, clear), p_value)


def _for_speed(
    reference: ArmResult, rival: ArmResult, outcome: Outcome, p_value: float
) -> Verdict | None:
    if outcome in (Outcome.TOO_FEW, Outcome.TIED):
        return None
    words = {Outcome.WORSE: "faster", Outcome.BETTER: "more slowly"}
    ours, theirs = (format_score(rival.metric, one.value) for one in (reference.area, rival.area))
    text = (
        f"{reference.quoted} learnt {words.get(outcome, 'neither clearly faster nor slower')} than "
        f"{rival.quoted}: its area under the curve is {ours} against {theirs} (p = {p_value:.2g})."
    )
    return Verdict(outcome, text, p_value)


def _untested(reference: ArmResult, rival: ArmResult) -> Verdict | None:
    """The verdict on two arms that no number of seeds could tell apart fairly."""
    if difference := _task_difference(reference, rival):
        text = f"{reference.quoted} cannot be set against {rival.quoted}: {difference}."
        return Verdict(Outcome.OTHER_TASK, text)
    ours, theirs = (
        {run.summary.seed: (run.score(arm.metric), run.history.fingerprint) for run in arm.runs}
        for arm in (reference, rival)
    )
    seeds = ours.keys() & theirs.keys()
    if seeds and all(ours[seed] == theirs[seed] and ours[seed][1] for seed in seeds):
        text = (
            f"{reference.quoted} and {rival.quoted} ran identically, seed for seed, so what sets "
            "them apart had no effect on training."
        )
        return Verdict(Outcome.IDENTICAL, text)
    return None


def _task_difference(first: ArmResult, second: ArmResult) -> str | None:
    runs = first.runs[0], second.runs[0]
    ours, theirs = (
        # An env's id may start with the module that registers it.
        {"the env": str(run.settings.get("env.id")).rpartition(":")[2]} | run.summary.target
        for run in runs
    )
    for name in ours:
        # The temperature belongs to the agent, not to the task that it is scored on.
        if name != "temperature" and ours[name] != theirs.get(name, ours[name]):
            return f"their target tasks differ ({name} is {ours[name]} and {theirs[name]})"
    counts = [run.history.record.target_count or 1 for run in runs]
    if counts[0] != counts[1]:
        return f"they have {counts[0]:,} and {counts[1]:,} target tasks"
    # A run with very many targets records only a sample of them.
    if counts[0] > 1 and all(len(run.history.targets) == counts[0] for run in runs):
        one, other = ({frozenset(task.items()) for task in run.history.targets} for run in runs)
        if one != other:
            return "their sets of target tasks differ"
    return None
