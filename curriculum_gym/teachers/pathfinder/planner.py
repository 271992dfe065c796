"""Pathfinder's plans: from remembered episodes to the next mix of tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.core.assignment import systematic_sample
from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import Setting
from curriculum_gym.core.teacher import Mix
from curriculum_gym.geometry.fitted import PRIOR_WEIGHT, Array, predict, refit_scales
from curriculum_gym.teachers.pathfinder import search
from curriculum_gym.teachers.pathfinder.clock import Clock
from curriculum_gym.teachers.pathfinder.cube import LONGEST, Cube
from curriculum_gym.teachers.pathfinder.memory import CAPACITY, Memory
from curriculum_gym.teachers.pathfinder.outcomes import Standard, tails
from curriculum_gym.teachers.pathfinder.search import Route
from curriculum_gym.teachers.pathfinder.targets import Target
from curriculum_gym.teachers.pathfinder.trial import EVEN, TRUSTING, Trial

# The mean outcome of its episodes, from 0 to 1, at which the search has arrived at a target.
_ARRIVAL = 0.35
# Shares of the search's episodes.
_FRONTIER, _SCOUTS, _TRAIL, _UNIFORM = 0.65, 0.2, 0.1, 0.05
# A stall calls for a way round. Between these shares of the run, the scouts' weight rises to this.
_STALL, _MOST_SCOUTS = (0.04, 0.12), 1.6
# Numbers of tasks, for a batch of up to 128 draws. A wider one has up to 32 times as many.
_WIDTH, _BROADEST = 128, 32
_CANDIDATES, _SCOUT_TASKS, _UNIFORM_TASKS, _OPENING_TASKS, _RANGE_TASKS = 512, 48, 16, 128, 64
_RANGE_GOALS, _NEAR_RANGE_GOAL, _NEAR_TARGET = 32, 2, 12
# The most and the fewest episodes that stand for a target, and how many of them the search counts.
_LATEST, _FEWEST, _COUNTED_REPEATS = 16, 8, 3
# Scores are put on a scale after `_FEWEST` episodes of other tasks, or this many of a target.
_REPEATS_ALONE = 24

# Tasks, and the chance of each.
Group = tuple[list[Task], Array]


class Planner:
    """Divides the steps between the targets and the search for a way to them.

    Attributes:
        clock: Where the run stands.
        planned_at: The timestep of the last plan, or 0.
        memory: The recent episodes.
        standard: What their scores are measured against, once some tasks go better than others.
        scales: The length scale of each of the cube's axes.
        routes: The way to each target.
        trials: How training on each has gone.
    """

    def __init__(
        self, targets: Sequence[Target], cube: Cube, setting: Setting, has_rule: bool
    ) -> None:
        self.targets, self.cube, self._has_rule = targets, cube, has_rule
        self.singles = [index for index, one in enumerate(targets) if not one.is_range]
        self._mix_size = setting.mix_size
        self._breadth = min(-(-setting.n_envs // (setting.group_size * _WIDTH)), _BROADEST)
        self.clock, self.planned_at = Clock(), 0
        self.memory = Memory.of([], cube, len(targets))
        self.standard: Standard | None = None
        self.scales = cube.first_scales
        nowhere, centre = np.empty((0, cube.size)), np.full(cube.size, 0.5)
        self.routes = [
            Route(nowhere, centre, cube.points(one.even_sample())[-1]) for one in targets
        ]
        self.trials = [Trial.opening(setting.n_envs // setting.group_size)] * len(targets)

    def opening(self, rng: np.random.Generator) -> Mix:
        """The targets, and tasks from all over the box, or its extremes once the targets fail."""
        if max(trial.share for trial in self.trials) < 1 - TRUSTING:
            others = self._group(self._extremes(rng), 1.0)
        else:
            others = self._anywhere(rng, _OPENING_TASKS, 1.0)
        samples = self._samples(rng)
        return self._mixed(rng, [(one, np.ones(len(one))) for one in samples], [others])

    def plan(self, rng: np.random.Generator, news: Memory, is_judged: bool) -> Mix:
        """Take in new episodes. ``is_judged`` says whether their successes are known."""
        self.memory = self.memory.added(news, self.singles, self.clock)
        self.planned_at, cube, outcomes = self.clock.now, self.cube, self._outcomes()
        samples = self._samples(rng)
        spreads = [cube.points(sample[:_RANGE_TASKS]) for sample in samples]
        known = 0 * self.memory.scores if outcomes is None else outcomes
        for index, spread in enumerate(spreads):
            self._judge(index, spread, known, is_judged)
        if outcomes is None:
            return self.opening(rng)
        # Many failures at one point would push the frontier away from it, so few are counted.
        counted = self.memory.without_repeats(self.singles, _COUNTED_REPEATS)
        points, outcomes = self.memory.points[counted], outcomes[counted]
        if self.clock.ending < 1:  # Episodes on the targets alone say nothing of the scales.
            # A wide batch makes for few plans, so each takes the fit further.
            for _ in range(1 + len(news.points) // CAPACITY):
                self.scales = refit_scales(points, outcomes, self.scales, cube.shortest, LONGEST)

        goals = [spread[:_RANGE_GOALS] for spread in spreads]
        count = max(_CANDIDATES, 128 * len(goals), _CANDIDATES * self._breadth // 4)
        aims = np.vstack([np.resize(one, (_RANGE_GOALS, cube.size)) for one in goals])
        proposed = search.propose(rng, cube, points, outcomes, aims, self.scales, count)
        candidates = np.vstack([*goals, proposed])
        predicted, masses = predict(candidates, points, outcomes, self.scales)
        groups, start = [], 0
        for index, own in enumerate(goals):
            rows, start = np.arange(start, start + len(own)), start + len(own)
            groups.append(self._follow(rng, index, candidates, predicted, rows))
        # Each target's search has the steps that the target itself leaves over.
        left = np.array([1 - trial.share for trial in self.trials])
        searched = [
            (tasks, part * chances)
            for own, part in zip(groups, left / left.sum(), strict=True)
            for tasks, chances in own
        ]
        scouts = search.draw(rng, search.promise(predicted, masses), _SCOUT_TASKS * self._breadth)
        stalled = (self.clock.now - max(route.moved_at for route in self.routes)) / self.clock.span
        scouting = np.interp(stalled, _STALL, (_SCOUTS, _MOST_SCOUTS))
        searched.append(self._group(candidates[scouts], float(scouting)))
        searched.append(self._anywhere(rng, _UNIFORM_TASKS, _UNIFORM))
        return self._mixed(rng, [self._tilted(one, points, outcomes) for one in samples], searched)

    def state(self) -> dict[str, Any]:
        """The attributes, with plain tuples for the named ones."""
        return {
            "clock": tuple(self.clock),
            "planned_at": self.planned_at,
            "memory": tuple(self.memory),
            "standard": tuple(self.standard or ()),
            "scales": self.scales,
            "routes": [tuple(route) for route in self.routes],
            "trials": [tuple(trial) for trial in self.trials],
        }

    def load(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state`."""
        self.clock, self.planned_at = Clock(*state["clock"]), state["planned_at"]
        self.memory, self.scales = Memory(*state["memory"]), state["scales"]
        self.standard = Standard(*state["standard"]) if state["standard"] else None
        self.routes = [Route(*route) for route in state["routes"]]
        self.trials = [Trial(*trial) for trial in state["trials"]]

    def _outcomes(self) -> Array | None:
        """The remembered scores on a scale from 0 to 1, or None while nothing tells them apart."""
        scores, successes, now = self.memory.scores, self.memory.successes, self.clock.now
        worst, best = (0.0, 1.0) if self._has_rule else tails(scores)
        if self.standard is None and not successes.any():
            others = len(self.memory.without_repeats(self.singles, 0))
            repeats = max(len(trial.scores) for trial in self.trials)
            if self._has_rule or worst == best or (others < _FEWEST and repeats < _REPEATS_ALONE):
                return None
        before = self.standard or Standard(worst, best, best)
        self.standard = before.widened(worst, best)
        if self.standard.marked > before.marked:
            self.routes = [route.cut_back(self.scales, now) for route in self.routes]
        if self._has_rule:
            return scores
        return np.maximum(self.standard.outcomes(scores, now / self.clock.span), successes)

    def _judge(self, index: int, sample: Array, outcomes: Array, is_judged: bool) -> None:
        """Bring a target's trial up to date. ``sample`` holds points from all over it."""
        memory, route = self.memory, self.routes[index]
        rows = np.flatnonzero(memory.inside[:, index])
        if index not in self.singles:
            rows = self._weakest(rows, outcomes)

        def level(values: Array) -> float:
            """Their mean in its latest episodes, or as predicted for its weakest part."""
            if index in self.singles:
                latest = values[rows[-_LATEST:]]
                return float(latest.sum() / max(len(latest), _FEWEST))
            return tails(predict(sample, memory.points, values, self.scales)[0])[0]

        episodes = memory.rows(rows)
        trial = self.trials[index].opened(episodes.scores)
        bar = trial.success_bar(self.standard)
        successes = memory.successes if is_judged else memory.scores >= bar
        trial = trial._replace(rate=level(successes.astype(float)))
        has_arrived = trial.is_reached or level(outcomes) >= _ARRIVAL
        scale = float(np.ptp(self.standard or memory.scores))
        trial = trial.judged(episodes, scale, self.standard is not None, has_arrived, self.clock)
        self.trials[index] = trial
        # A target that pays is making progress, wherever the frontier stands.
        moved_at = self.clock.now if has_arrived or trial.share > EVEN else route.moved_at
        self.routes[index] = route._replace(has_arrived=has_arrived, moved_at=moved_at)

    def _weakest(self, rows: NDArray[np.intp], outcomes: Array) -> NDArray[np.intp]:
        """The tenth of these episodes whose neighbours went worst. Their own luck is left out."""
        points = self.memory.points
        expected, masses = predict(points[rows], points, outcomes, self.scales)
        totals = expected * (masses + PRIOR_WEIGHT) - outcomes[rows]
        ranked = np.argsort(totals / (masses - 1 + PRIOR_WEIGHT), kind="stable")
        return np.sort(rows[ranked[: max(len(rows) // 10, _FEWEST)]])

    def _follow(
        self,
        rng: np.random.Generator,
        index: int,
        candidates: Array,
        predicted: Array,
        goals: NDArray[np.intp],
    ) -> list[Group]:
        """Move a target's route on, and return its frontier and its trail."""
        size = (_NEAR_TARGET if index in self.singles else _NEAR_RANGE_GOAL) * self._breadth
        own = self.cube.axes_of(self.targets[index].apart)
        near = search.frontier(candidates, predicted, goals, self.scales, own, size)
        route, furthest = self.routes[index], near.gaps.argmax()
        front, goal = near.rows[furthest], candidates[goals[furthest]]
        is_sound = predicted[front].min() >= search.LEVEL and not self.clock.ending
        if is_sound or not len(route.trail):
            route = route.advanced(
                candidates[front].mean(axis=0), goal, self.scales, self.clock.now
            )
            self.routes[index] = route
        chances = np.repeat(_FRONTIER * near.weights * near.footing / size, size)
        groups = [(self.cube.tasks(candidates[near.rows.ravel()]), chances)]
        if (lost := _FRONTIER * near.weights * (1 - near.footing)).any():
            points = self._extremes(rng)
            aims = candidates[goals[search.draw(rng, lost, len(points))]]
            if len(own) < self.cube.size:
                points[:, own] = aims[:, own]
            groups.append(self._group(points, lost.sum()))
        return [*groups, self._group(route.trail, _TRAIL)]

    def _samples(self, rng: np.random.Generator) -> list[list[Task]]:
        return [target.sample(rng, _RANGE_TASKS * self._breadth) for target in self.targets]

    def _tilted(self, sample: list[Task], points: Array, outcomes: Array) -> Group:
        """A target's tasks, with more weight on the parts of a range that go badly."""
        mean = outcomes.mean()  # An untried part is taken to be like the rest.
        above = predict(self.cube.points(sample), points, outcomes - mean, self.scales)[0]
        return sample, search.weakness(mean + above) ** 2

    def _extremes(self, rng: np.random.Generator) -> Array:
        goals = np.array([route.goal for route in self.routes])
        return search.extremes(rng, self.cube, goals, _OPENING_TASKS * self._breadth)

    def _anywhere(self, rng: np.random.Generator, count: int, share: float) -> Group:
        return self._group(rng.random((count * self._breadth, self.cube.size)), share)

    def _group(self, points: Array, share: float) -> Group:
        return self.cube.tasks(points), np.full(len(points), share / len(points))

    def _mixed(
        self, rng: np.random.Generator, samples: Sequence[Group], searched: Sequence[Group]
    ) -> Mix:
        """The targets' tasks and the search's. Shares are of steps, so long episodes are rarer."""
        memory, ending = self.memory, self.clock.ending
        shares = [ending + (1 - ending) * trial.share for trial in self.trials]

        def length(chosen: NDArray[np.bool_]) -> float:
            lengths = memory.lengths[chosen] if chosen.any() else memory.lengths
            return float(lengths[-_LATEST:].mean()) if len(lengths) else 1.0

        groups = [
            (tasks, weights / weights.sum() * share / len(shares) / length(inside))
            for (tasks, weights), share, inside in zip(
                samples, shares, memory.inside.T, strict=True
            )
        ]
        # The search for a range may lie within it, so only single targets' episodes are left out.
        rest = (1 - np.mean(shares)) / length(memory.inside[:, self.singles].sum(axis=1) == 0)
        rest /= sum(chances.sum() for _, chances in searched)
        groups += [(tasks, rest * chances) for tasks, chances in searched]
        tasks = [task for group, _ in groups for task in group]
        chances = np.concatenate([chances for _, chances in groups])
        if np.count_nonzero(chances) > self._mix_size:
            chances = np.bincount(systematic_sample(chances, self._mix_size, rng))
        kept = np.flatnonzero(chances)
        return Mix([tasks[row] for row in kept], (chances[kept] / chances.sum()).tolist())
