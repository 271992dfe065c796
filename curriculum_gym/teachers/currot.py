"""CURROT: carry a set of tasks to the target, through those on which the agent does well."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Task, format_task
from curriculum_gym.core.parts import MAX_MIX, Episode
from curriculum_gym.errors import CurriculumError, check_count, check_number, check_positive
from curriculum_gym.teachers.box import Points
from curriculum_gym.teachers.box_teacher import BoxTeacher, Targets
from curriculum_gym.teachers.transport import kernel_regression, match, nearest_good, reachable

# As the method's authors set them: the kernel's width in steps, and the search's widest noise.
_BANDWIDTH, _NOISE = 0.3, 0.25
# The search for good tasks ends with good episodes for this share of the particles.
_FOOTHOLD = 0.2


class CURROT(BoxTeacher):
    """Curricula by constrained optimal transport (Klink et al., ICML 2022).

    The mix is a set of tasks, called particles. They first search the box for tasks with a good
    return. Then each is paired with a target, and steps toward it as far as the return that is
    estimated from nearby episodes stays good.

    Args:
        target: The task to reach, or a list of them.
        min_return: The undiscounted return that counts as good: the paper's δ.
        bounds: Ranges by name, where they are narrower than the env's bounds.
        step: The furthest that a particle moves in one update: the paper's ε. Distances are
            measured with every range scaled to 1.
        particles: The number of tasks in the mix.
        every: The episodes between updates.
    """

    state = (*BoxTeacher.state, "news", "particles", "kept", "others", "worst", "distance")
    min_return: float

    def __init__(
        self,
        target: Targets,
        min_return: float,
        *,
        bounds: Mapping[str, Sequence[float]] | None = None,
        step: float = 0.1,
        particles: int = 100,
        every: int = 20,
    ) -> None:
        super().__init__([] if target is None else target, bounds)
        self.min_return = check_number("min_return", min_return)
        self.step = check_positive("step", step)
        self.count = check_count("particles", particles, most=MAX_MIX)
        self.every = check_count("every", every)
        if self.count < len(self.targets):
            raise CurriculumError(
                f"Each of the {len(self.targets)} targets needs a particle. Raise particles."
            )
        self._foothold = max(round(_FOOTHOLD * self.count), 1)

    @property
    def is_searching(self) -> bool:
        """Whether it has yet to find enough tasks with a good return."""
        return bool(np.sum(self.kept[:, -1] >= self.min_return) < self._foothold)

    def identity(self) -> Any:
        """The box, the targets and the number of particles."""
        return [super().identity(), self.count]

    def logs(self) -> dict[str, float]:
        """The Wasserstein distance from the particles to the targets, and the phase."""
        return {"distance": self.distance, "searching": float(self.is_searching)}

    def obstacle(self) -> str | None:
        """Why some target is not in the mix, if one is not."""
        if self.is_searching:
            best = f" The best was {self.kept[:, -1].max():.4g}." if len(self.kept) else ""
            return (
                f"Too few episodes have reached min_return={self.min_return:g} for it to set out."
                f"{best} Lower min_return, or widen the bounds to hold easier tasks."
            )
        for target in self.targets:
            if target not in self.pool:
                return (
                    f"Its tasks lie around {format_task(self.task)}. Nearer to the target, "
                    f"{format_task(target)}, it expects returns below {self.min_return:g}."
                )
        return None

    def forget(self) -> None:
        size = len(self.names)
        self._goals = np.resize(self.box.points(self.targets), (self.count, size))
        self.news: list[tuple[Task, float]] = []
        self.particles = self.rng.random((self.count, size)) * self.box.varies
        # Rows of a point and its return: the best or the good episodes, and the latest others.
        self.kept, self.others = np.zeros((2, 0, size + 1))
        self.worst = self.min_return

    def hear(self, episode: Episode) -> None:
        self.news.append((dict(episode.task), episode.total_reward))

    def learn(self) -> None:
        tasks, returns = zip(*self.news, strict=True)
        self.news = []
        self.worst = min(self.worst, *returns)
        self._keep(np.column_stack([self.box.points(tasks), returns]))
        self.particles = (self._search() if self.is_searching else self._move()) * self.box.varies

    def draw(self, count: int) -> list[Task]:
        partners = match(self.particles, self._goals)
        gaps = np.square(self.particles - self._goals[partners]).sum(axis=1)
        self.distance = float(np.sqrt(gaps.mean()))
        tasks = self.box.tasks(self.particles)
        # The way back from the unit cube would miss a target in its last digits.
        for index in np.flatnonzero(gaps < 1e-18):
            tasks[index] = dict(self.targets[partners[index] % len(self.targets)])
        return tasks

    def _keep(self, new: Points) -> None:
        """Keep the good episodes nearest the targets or, until there are enough, the best."""
        rows = np.concatenate([new, self.kept])
        chosen = np.flatnonzero(rows[:, -1] >= self.min_return)
        if len(chosen) < self._foothold:
            chosen = np.argsort(-rows[:, -1], kind="stable")[: 2 * self._foothold]
        elif len(chosen) > self.count:
            chosen = chosen[match(self._goals, rows[chosen, :-1])]
        self.kept = rows[chosen]
        passed_over = np.delete(new, chosen[chosen < len(new)], axis=0)
        self.others = np.concatenate([self.others, passed_over])[-self.count :]

    def _search(self) -> Points:
        """Draw around the better half of the best tasks, the more widely the worse they were."""
        returns = self.kept[:, -1]
        leads = np.maximum(returns - np.median(returns), 0)
        if not leads.any():
            return self.rng.random(self.particles.shape)
        parents = self.rng.choice(self.kept, self.count, p=leads / leads.sum())
        shortfalls = (self.min_return - parents[:, -1:]).clip(0)
        shortfalls /= self.min_return - self.worst or 1
        return self.rng.normal(parents[:, :-1], _NOISE * shortfalls).clip(0, 1)

    def _move(self) -> Points:
        """Take particles that fare badly back to good tasks, then step all toward the targets."""
        known = np.concatenate([self.kept, self.others])

        def estimate(points: Points) -> Points:
            return kernel_regression(points, known[:, :-1], known[:, -1], _BANDWIDTH * self.step)

        good = np.resize(self.kept[:, :-1], self.particles.shape)
        failing = estimate(self.particles) < self.min_return
        starts = np.where(failing[:, None], good[match(self.particles, good)], self.particles)
        goals = self._goals[match(starts, self._goals)]
        onward = estimate(starts) >= self.min_return
        candidates = reachable(starts, goals, onward, self.step, self.rng) * self.box.varies
        return nearest_good(candidates, estimate(candidates), goals, self.min_return)
