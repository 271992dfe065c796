"""The answer with which a report opens: who won, by how much, and how sure that is."""

import math
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from curriculum_gym.zoo.reporting import statistics
from curriculum_gym.zoo.reporting.comparisons import Comparison, Outcome
from curriculum_gym.zoo.reporting.formatting import format_score, metric_words
from curriculum_gym.zoo.reporting.results import ArmResult
from curriculum_gym.zoo.reporting.stalls import needed_no_curriculum


class Headline(NamedTuple):
    """A title, and the paragraphs that back it."""

    title: str
    paragraphs: list[str]
    is_clear: bool = False


def headline(arms: Sequence[ArmResult], comparisons: Sequence[Comparison]) -> Headline:
    """The outcome and, if most runs of an arm found so, that the target needed no curriculum."""
    if not arms:
        return Headline("No run has finished", [])
    found = _outcome(arms[0], comparisons)
    # That is a teacher's own guess. Beating the arm that had only the target refutes it.
    alone = [one for one in comparisons if "target only" in one.rival.name]
    verdicts = [verdict for one in alone for verdict in (one.final, one.speed) if verdict]
    for arm in [] if any(one.outcome == Outcome.WORSE for one in verdicts) else arms:
        if 2 * (count := sum(map(needed_no_curriculum, arm.runs))) > len(arm.runs):
            unaided = (
                f"The target probably needs no curriculum: in {count} of {len(arm.runs)} runs of "
                f"{arm.quoted}, training on it paid from the start."
            )
            return found._replace(paragraphs=[*found.paragraphs, unaided])
    return found


def _outcome(first: ArmResult, comparisons: Sequence[Comparison]) -> Headline:
    """Set the first arm against its strongest rival: one that beat it, or one that it did not."""
    fair = [one for one in comparisons if one.final.outcome != Outcome.OTHER_TASK]
    if not fair:
        low, high = (format_score(first.metric, end(first.scores)) for end in (min, max))
        spread = f"Its {len(first.runs)} seeds ended between {low} and {high}."
        alone = "That is one seed, and another may differ."
        return Headline(_ended(first).rstrip("."), [spread if first.runs[1:] else alone])
    if all(one.final.outcome == Outcome.IDENTICAL for one in fair):
        env = shlex.quote(str(first.runs[0].settings.get("env.id", "ENV")))
        cause = (
            "Seed for seed, every arm trained and scored exactly alike, so what sets them apart "
            "had no effect, and further runs would be alike too. If they differ in their tasks, "
            f"those knobs did nothing here. To see which ones act, run: curriculum-gym knobs {env}"
        )
        return Headline("The arms came out identical", [cause, _ended(first)])

    order = {Outcome.BETTER: 1, Outcome.WORSE: -1}
    rival, final, _, speed = max(
        fair, key=lambda one: (order.get(one.final.outcome, 0), one.rival.score.value)
    )
    is_behind = (order.get(final.outcome, 0), rival.score.value) > (0, first.score.value)
    ahead, behind = (rival, first) if is_behind else (first, rival)
    pair = f"{ahead.quoted} and {behind.quoted}"
    if final.outcome == Outcome.WORSE or (final.is_clear and len(fair) == 1):
        title = f"{ahead.quoted} won"
    elif final.is_clear:
        title = f"{ahead.quoted} beat {behind.quoted}"
    elif speed and speed.is_clear:
        quick, slow = (rival, first) if speed.outcome == Outcome.BETTER else (first, rival)
        title = f"{quick.quoted} learnt faster than {slow.quoted}, with no clear lead at the end"
    elif ahead.score.value == behind.score.value:
        title = f"{pair} ended level"
    elif final.outcome == Outcome.TOO_FEW:
        title = f"{ahead.quoted} is ahead of {behind.quoted}, but on too few seeds to tell"
    else:
        title = f"No clear winner between {pair}"
    paragraphs = [
        f"{_ended(ahead)} {_ended(behind)} {_lead(ahead, behind, final.is_clear)}",
        f"{final.text} {speed.text if speed else ''}",
        _of_the_rest(first, rival, fair),
    ]
    is_clear = final.is_clear or bool(speed and speed.is_clear)
    return Headline(title, [text.strip() for text in paragraphs if text], is_clear)


def _ended(arm: ArmResult) -> str:
    score = f"a {metric_words(arm.metric)} of {format_score(arm.metric, arm.score.value)}"
    is_known = arm.metric != "success" and math.isfinite(arm.success.value)
    success = f", and succeeded in {arm.success.value:.0%} of episodes" if is_known else ""
    return f"{arm.quoted} ended with {score} on the target{success}."


def _lead(ahead: ArmResult, behind: ArmResult, is_clear: bool) -> str:
    lead = statistics.estimate(statistics.difference_of_iqms, ahead.scores, behind.scores)
    value, low, high = (format_score(ahead.metric, end).rstrip("%") for end in lead)
    unit = " percentage points" if "success" in ahead.metric else ""
    # The bootstrap is too sure of itself on few seeds, so only the test may claim a lead.
    interval = f" (95% interval: {low} to {high})" if is_clear else ""
    return f"The lead is {value}{unit}{interval}." if lead.value else ""


def _of_the_rest(first: ArmResult, rival: ArmResult, fair: Sequence[Comparison]) -> str:
    if len(fair) == 1:
        return ""
    beaten = sum(one.final.outcome == Outcome.WORSE for one in fair)
    if beaten == len(fair):
        return f"{rival.quoted} was the best of {beaten} rivals, and {first.quoted} beat them all."
    best = max([first, *(one.rival for one in fair)], key=lambda arm: arm.score.value)
    return (
        f"None of the {len(fair) + 1} arms ended higher than {best.quoted}. "
        + f"{first.quoted} clearly beat {beaten} of its {len(fair)} rivals." * bool(beaten)
    )
