"""Pathfinder's four problems, and the eight settings that each of its rivals may choose from."""

from itertools import product
from statistics import fmean
from typing import NamedTuple

import curriculum_gym as cg


class Problem(NamedTuple):
    """A base preset's targets, and what a rival must be told besides."""

    title: str
    targets: list[dict[str, float]]
    easy: dict[str, float]  # Values that a person who knows the env would start from.
    good_returns: tuple[float, float]  # A modest and a demanding return.


RIVALS = ("CURROT", "Linear", "ALPGMM", "Randomize")
GATE = {"gate_position": 2.5, "gate_width": 0.5, "drag": 0.0}
PROBLEMS = {
    "gate": Problem("One gate", [GATE], {"gate_width": 6.0, "drag": 3.0}, (25, 40)),
    "widegate": Problem(
        "Wide, with nine idle parameters",
        [GATE | {f"idle_{number}": 0.9 for number in range(1, 10)}],
        {"gate_width": 6.0, "drag": 3.0},
        (25, 40),
    ),
    "twogate": Problem(
        "Two gates",
        [{"gate_position": position, "gate_width": 0.5} for position in (-3.0, 3.0)],
        {"gate_width": 8.0},
        (25, 40),
    ),
    "maze": Problem(
        "Maze",
        [{"goal_x": 0.5, "goal_y": 3.5, "tolerance": 0.2}],
        {"goal_y": 0.5, "tolerance": 0.8},
        (0.3, 0.6),
    ),
}


class Linear(cg.Teacher):
    """Straight from ``start`` to each target in a ``share`` of the run. A `Line` has one end."""

    state, needs_episodes = ("steps",), False
    steps = 0

    def __init__(self, target, start, share):
        self.names, self.targets, self.start, self.share = tuple(target[0]), target, start, share

    def prepare(self, setting):
        super().prepare(setting)
        self.deadline = self.share * setting.horizon

    def update(self, feedback):
        self.steps += feedback.steps

    def mix(self):
        left = max(1 - self.steps / self.deadline, 0)
        tasks = [
            {name: end + left * (self.start.get(name, end) - end) for name, end in target.items()}
            for target in self.targets
        ]
        return cg.Mix(tasks, [1 / len(tasks)] * len(tasks))


def candidates(rival: str, problem: Problem) -> dict[str, dict]:
    """The rival's settings, each under its label. ``start`` is "centre" or "easy"."""

    def grid(**axes):
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

    starts = ("centre", "easy")
    settings = {
        "CURROT": grid(min_return=problem.good_returns, step=(0.05, 0.1, 0.2, 0.4)),
        "ALPGMM": grid(every=(125, 250), explore=(0.05, 0.2), components=(4, 10)),
        "Randomize": [{}, *grid(start=starts, widen_at=(0.7, 0.4), step=(0.05, 0.15))[1:]],
        "Linear": grid(start=starts, share=(0.1, 0.25, 0.5, 0.75)),
    }[rival]
    return {" ".join(f"{k}={v}" for k, v in one.items()) or "whole box": one for one in settings}


def describe(rival: str, problem: Problem, label: str, parameters) -> dict:
    """A preset's ``curriculum``: the rival with one of its `candidates`, on these parameters."""
    settings, names = dict(candidates(rival, problem)[label]), problem.targets[0]
    if settings.get("start") == "centre":
        settings["start"] = {p.name: (p.low + p.high) / 2 for p in parameters if p.name in names}
    elif "start" in settings:
        settings["start"] = problem.easy
    if rival == "Randomize" and settings:
        # What the easy values leave out starts amid the targets; idle parameters start wide.
        amid = {n: fmean(t[n] for t in problem.targets) for n in names if "idle" not in n}
        settings["start"] = amid | settings["start"]
        settings |= {"min_return": problem.good_returns[0], "narrow_at": settings["widen_at"] / 3}
    kind = f"{__name__}.Linear" if rival == "Linear" else rival
    return {"type": kind, "target": problem.targets, **settings}
