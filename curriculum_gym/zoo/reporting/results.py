"""What an arm scored over its seeds: at the end, and through training."""

import math

import numpy as np

from curriculum_gym.zoo.reporting import statistics
from curriculum_gym.zoo.reporting.forgetting import forgetting
from curriculum_gym.zoo.reporting.runs import Arm, Run
from curriculum_gym.zoo.reporting.statistics import Estimate
from curriculum_gym.zoo.reporting.traces import Array, Curve, aligned

Span = tuple[float, float] | None


class ArmResult:
    """An arm's scores under one metric, with areas over the timesteps of ``span``.

    An array has a value for each seed, or NaN where that seed measured none, and the estimate
    beside it is its interquartile mean. ``label`` is the arm's name, or a shorter one for people.
    """

    def __init__(self, arm: Arm, label: str, metric: str, span: Span) -> None:
        self.name, self.runs = arm
        self.label, self.quoted, self.metric, self.span = label, f"“{label}”", metric, span
        measures = np.array([_measures(run, metric, span) for run in self.runs]).T
        self.scores, _, _, self.areas, self.drops = measures
        self.score, self.success, self.worst, self.area, self.drop = map(_iqm, measures)
        # It stands for the arm where one run is drawn.
        self.middle_run = self.runs[np.argsort(self.scores, stable=True)[(len(self.runs) - 1) // 2]]
        self._curves = [run.history.curve(metric) for run in self.runs]
        steps, values = aligned(self._curves)
        self.curve: Curve | None = None
        if steps.size:
            self.curve = Curve(steps, *statistics.bootstrap(statistics.interquartile_mean, values))

    def steps_to(self, threshold: float | None) -> Array:
        """When each seed first reached ``threshold``, or infinity if it never did."""
        if threshold is None:
            return np.full(len(self.runs), np.nan)
        return np.array([statistics.steps_to_threshold(one, threshold) for one in self._curves])

    def timing(self, threshold: float | None) -> tuple[Estimate, list[bool]]:
        """The median of `steps_to`, and whether each seed that can tell ever got there."""
        steps = known(self.steps_to(threshold))
        median = statistics.median_time(steps) if steps.size else statistics.UNKNOWN
        return median, np.isfinite(steps).tolist()


def known(values: Array) -> Array:
    """The values that are not NaN."""
    return values[~np.isnan(values)]


def _measures(run: Run, metric: str, span: Span) -> list[float]:
    curve, earlier = run.history.curve(metric), forgetting(run.history, metric)
    worst = run.score("worst_success" if "success" in metric else "worst_return")
    return [
        run.score(metric),
        run.score("success"),
        worst if run.history.record.target_count > 1 else math.nan,
        statistics.area_under(curve, *span) if span and curve.steps.size > 1 else math.nan,
        earlier.worst.drop.size if earlier else math.nan,
    ]


def _iqm(values: Array) -> Estimate:
    if np.isnan(values).all():
        return statistics.UNKNOWN
    return statistics.estimate(statistics.interquartile_mean, known(values))
