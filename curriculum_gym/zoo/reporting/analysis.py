"""Gather all that a report says about its arms."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from curriculum_gym.errors import unknown
from curriculum_gym.zoo.reporting.comparisons import Comparison, Outcome, comparisons
from curriculum_gym.zoo.reporting.headline import Headline, headline
from curriculum_gym.zoo.reporting.results import ArmResult
from curriculum_gym.zoo.reporting.runs import Arm, LeftOut
from curriculum_gym.zoo.reporting.stalls import Stall, stall
from curriculum_gym.zoo.reporting.traces import shared_span

_THRESHOLD_SHARE = 0.8


class Analysis(NamedTuple):
    """All that a report says. The first arm is the reference, and each other has a comparison."""

    metric: str
    threshold: float | None
    arms: list[ArmResult]
    comparisons: list[Comparison]
    left_out: list[LeftOut]

    @property
    def headline(self) -> Headline:
        """The result in a few sentences."""
        return headline(self.arms, self.comparisons)

    @property
    def stalls(self) -> list[Stall]:
        """One for each arm in which some run stopped short of its target, unless all ran alike."""
        is_moot = {one.final.outcome for one in self.comparisons} == {Outcome.IDENTICAL}
        return [] if is_moot else list(filter(None, map(stall, self.arms)))

    @property
    def cautions(self) -> list[str]:
        """A sentence or two for each thing that weakens the comparison."""
        return list(_cautions(self))

    @property
    def versions(self) -> dict[str, list[str]]:
        """For each package, the versions of it that trained some run."""
        used: dict[str, set[str]] = {}
        for run in (run for arm in self.arms for run in arm.runs):
            for versions in [run.versions, *(one.versions for one in run.history.record.starts)]:
                for name, version in versions.items():
                    used.setdefault(name, set()).add(version)
        return {name: sorted(versions) for name, versions in used.items()}


def analyse(
    arms: Sequence[Arm],
    left_out: list[LeftOut],
    metric: str,
    threshold: float | None = None,
    reference: str | None = None,
) -> Analysis:
    """Set the arm named ``reference``, or else the first, against each of the others."""
    names = [arm.name for arm in arms]
    labels = _labels(names)
    if reference is not None and reference not in [*names, *labels]:
        raise unknown("reference arm", reference, names)
    span = shared_span([run.history.curve(metric) for arm in arms for run in arm.runs])
    results = [ArmResult(*pair, metric, span) for pair in zip(arms, labels, strict=True)]
    results.sort(key=lambda result: reference not in (result.name, result.label))
    level = _default_threshold(results) if threshold is None else threshold
    tests = comparisons(results[0], results[1:]) if results else []
    return Analysis(metric, level, results, tests, left_out)


def _labels(names: Sequence[str]) -> list[str]:
    """The names, cut down to a baseline's kind or a sweep's settings where that tells them apart.

    >>> _labels(["a", "a (box)", "b (old)"]), _labels(["a n=1", "a n=2"]), _labels(["a n=1", "b"])
    (['a', 'box', 'b (old)'], ['n=1', 'n=2'], ['a n=1', 'b'])
    """
    first = re.escape(re.sub(r" (\S+=|\().*", "", min(names, key=len, default="")))
    cuts = [re.fullmatch(rf"{first}(?: \((.+)\)| (\S+=.+))", name) for name in names]
    labels = [cut[1] or cut[2] if cut else name for name, cut in zip(names, cuts, strict=True)]
    return labels if len(set(labels)) == len(labels) > 1 else list(names)


def _default_threshold(arms: Sequence[ArmResult]) -> float | None:
    """Most of the way from the lowest score to the best, unless every curve starts that high."""
    curves = [arm.curve.values for arm in arms if arm.curve]
    if not curves:
        return None
    finals = [arm.score.value for arm in arms]
    worst = min(*finals, *(curve.min() for curve in curves))
    threshold = float(worst + _THRESHOLD_SHARE * (max(finals) - worst))
    return threshold if any(curve[0] < threshold for curve in curves) else None


def _cautions(analysis: Analysis) -> Iterator[str]:
    arms, left_out = analysis.arms, len(analysis.left_out)
    runs = [run for arm in arms for run in arm.runs]
    if left_out:
        yield f"Left out: {left_out} of {left_out + len(runs)} runs, which may bias the rest."
    verdicts = [one.final for one in analysis.comparisons]
    yield from (one.text for one in verdicts if one.outcome == Outcome.OTHER_TASK)
    if bare := sum(not run.history.curve(analysis.metric).steps.size for run in runs):
        yield (
            f"{bare} of {len(runs)} runs have no evaluations during training. They count for the "
            "final score, but not for the curves or for speed."
        )
    for key, words in [("steps", "training time"), ("eval.gamma", "discount in evaluation")]:
        if len({str(arm.runs[0].settings.get(key)) for arm in arms}) > 1:
            yield f"The arms do not all have the same {words} ({key})."
    if mixed := [name for name, used in analysis.versions.items() if len(used) > 1]:
        yield f"The runs were not all trained with the same version of {', '.join(mixed)}."
    if analysis.threshold is None and any(arm.curve for arm in arms):
        yield (
            "No arm gained on its first evaluation, so there is no default score to count steps "
            "to. Name one with --threshold."
        )
