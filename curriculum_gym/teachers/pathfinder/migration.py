"""Read the state that Pathfinder saved in format 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from curriculum_gym.geometry.fitted import Array
from curriculum_gym.teachers.pathfinder.memory import Memory
from curriculum_gym.teachers.pathfinder.search import Route
from curriculum_gym.teachers.pathfinder.trial import LEAST, MOST, Trial


def planner_state(values: Mapping[str, Any], goals: Array, has_rule: bool) -> dict[str, Any]:
    """A planner's state, from the values of format 1 and the targets' points ``[g, d]``.

    Format 1 knew only single targets. It kept no trials, and neither the lengths of episodes nor
    the env's word on their success. A target that it had arrived at is rated anew at the next plan.
    """
    standard, clock, (points, scores, times, planned_at, _), *routes = values["_records"]
    inside = np.isclose(points[:, None], goals).all(axis=2)
    successes = (scores == 1) & has_rule
    trials = [
        Trial(
            first=standard[0],
            share=MOST if has_arrived else LEAST,
            judged_at=planned_at,
            rate=float(has_arrived),
            mean_share=LEAST,
        )
        if standard
        else Trial()
        for *_, has_arrived in routes
    ]
    return {
        "clock": clock,
        "planned_at": planned_at,
        "memory": Memory(points, scores, times, successes, np.ones(len(scores)), inside),
        "standard": standard,
        "scales": values["_scales"],
        "routes": [
            Route(trail, front, goal, *rest)
            for goal, (trail, front, *rest) in zip(goals, routes, strict=True)
        ],
        "trials": trials,
    }
