"""The two jobs of ``curriculum-gym geodesic``: plan on the grid's model, or on pilot runs."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curriculum_gym.core.parameters import Parameter, Task, check_task
from curriculum_gym.drawing import as_png
from curriculum_gym.envs.grid_world import GridWorld
from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.geometry.exact import ExactMetric
from curriculum_gym.geometry.friction import FrictionEstimate
from curriculum_gym.geometry.geodesics import constant_speed, geodesic
from curriculum_gym.geometry.measured import MeasuredMetric
from curriculum_gym.geometry.space import Bounds, check_bounds, describe, task_vector
from curriculum_gym.studies.geodesics import experiment
from curriculum_gym.studies.geodesics.figure import experiment_figure, pilot_figure
from curriculum_gym.studies.geodesics.pilots import lattice, run_pilots
from curriculum_gym.zoo.config.preset_files import find_preset, is_shipped
from curriculum_gym.zoo.running.preset_pilot import PresetPilot
from curriculum_gym.zoo.storage.csv_files import as_csv

SCHEDULE, FIGURE, REGRET = "schedule.csv", "geodesic.png", "regret.csv"
FRICTION, PRESET = "friction.json", "preset.yaml"


@dataclass(frozen=True)
class Request:
    """What both jobs are given. ``bounds`` may leave parameters out."""

    start: Task
    end: Task
    bounds: Bounds
    ticks: int
    out: Path

    def checked_bounds(self, parameters: Sequence[Parameter], default: Bounds) -> Bounds:
        """Bounds for the names in ``default``: round both ends, and within the env's own."""
        names, bounds = list(default), {**default, **self.bounds}
        for flag, task in (("--start", self.start), ("--end", self.end)):
            with located(flag):
                task_vector(check_task(parameters, task), names)
        with located("--bounds"):
            for corner in check_bounds(bounds, names):
                check_task(parameters, dict(zip(names, corner, strict=True)))
            for name, (low, high) in bounds.items():
                if not all(low <= task[name] <= high for task in (self.start, self.end)):
                    raise CurriculumError(
                        f"{name} must be free to go from {self.start[name]:g} to "
                        f"{self.end[name]:g}. Widen {low:g}:{high:g}."
                    )
        return bounds


def plan_on_grid(request: Request, env: GridWorld, temperature: float, kind: Any) -> None:
    """Score every schedule on the exact model, and save the geodesic of the metric ``kind``."""
    parameters = env.task_parameters
    bounds = request.checked_bounds(parameters, {p.name: (p.low, p.high) for p in parameters})
    metric = ExactMetric(env.mdp, temperature, kind)
    request.out.mkdir(parents=True, exist_ok=True)
    console = Console(highlight=False, markup=False)
    with console.status("Planning") as status:
        arms = experiment.run_experiment(
            env.mdp,
            request.start,
            request.end,
            bounds,
            temperature,
            request.ticks,
            required=kind,
            report=lambda name: status.update(f"Planning and scoring: {name}"),
        )
        schedule = arms[experiment.geodesic_name(kind)].schedule
        assert schedule is not None
        schedule.to_csv(request.out / SCHEDULE)
        rows = [[name, *arm.figures()] for name, arm in arms.items()]
        (request.out / REGRET).write_bytes(as_csv([experiment.COLUMNS, *rows]).encode())
        status.update("Drawing")
        figure = experiment_figure(arms, metric, kind, bounds)
        (request.out / FIGURE).write_bytes(as_png(figure, dpi=90))
    console.print(
        f"Total regret at temperature {temperature:g}, over {request.ticks:,} ticks and as many "
        "again at the end.\nUnder the regret metric, L²/T predicts value iteration's."
    )
    console.print(_table(experiment.COLUMNS, rows))
    for name, arm in arms.items():
        if arm.refusal:
            console.print(f"No figures for {name!r}. {arm.refusal}")
    console.print(
        f"The {kind} geodesic is in {request.out / SCHEDULE}, beside {REGRET} and {FIGURE}.",
        soft_wrap=True,
    )


def plan_on_pilots(
    request: Request, pilot: PresetPilot, source: str, where: int | Sequence[Task]
) -> None:
    """Run pilots at the tasks ``where``, or on a lattice of so many levels, and plan on them."""
    start, end = request.start, request.end
    spanned = {name: sorted([value, end.get(name, value)]) for name, value in start.items()}
    if not isinstance(where, int):
        with located("--pilots"):
            for task in where:
                task_vector(task, list(start))
        columns = {name: [*spanned[name], *(task[name] for task in where)] for name in start}
        spanned = {name: [min(column), max(column)] for name, column in columns.items()}
    bounds = request.checked_bounds(pilot.parameters, spanned)
    tasks = lattice(bounds, where) if isinstance(where, int) else where
    request.out.mkdir(parents=True, exist_ok=True)
    console = Console(highlight=False, markup=False)

    def report(task: Task, estimate: FrictionEstimate) -> None:
        pairs = zip(estimate.tensor.diagonal(), estimate.stderr.diagonal(), strict=True)
        values = ", ".join(f"{value:.3g} ± {error:.2g}" for value, error in pairs)
        doubt = "" if estimate.reliable else " (unreliable: raise --pilot-samples)"
        console.print(f"{describe(task)}: friction {values}{doubt}", soft_wrap=True)

    with console.status(f"{len(tasks)} pilot runs of {pilot.steps:,} steps"):
        metric = run_pilots(pilot, tasks, request.out / FRICTION, report)
    _plan_on_measured(request, metric, bounds, console)
    file = find_preset(source)
    path = {"type": "Waypoints", "file": SCHEDULE}
    follower = {
        "format": 1,
        "description": f"{pilot.preset.name}, along a geodesic of its measured friction.",
        "extends": file.stem if is_shipped(file) else str(file.resolve()),
        "name": f"{pilot.preset.name}-planned",
        "curriculum": [*pilot.other_curricula(start), {"path": path, "pace": "Constant"}],
    }
    # A user may have edited the file, or be planning again from it.
    if not (request.out / PRESET).exists():
        (request.out / PRESET).write_text(yaml.safe_dump(follower, sort_keys=False), "utf-8")
    console.print(
        f"The geodesic is in {request.out / SCHEDULE}, beside {FRICTION} and {FIGURE}.\n"
        f"Follow it with: curriculum-gym train {shlex.quote(str(request.out / PRESET))}",
        soft_wrap=True,
    )


def _plan_on_measured(
    request: Request, metric: MeasuredMetric, bounds: Bounds, console: Console
) -> None:
    ends, ticks = (request.start, request.end), request.ticks
    schedules = {
        "straight, paced by friction": constant_speed(metric, ends, points=ticks),
        "friction geodesic": geodesic(metric, *ends, bounds, points=ticks),
    }
    schedules["friction geodesic"].to_csv(request.out / SCHEDULE)
    (request.out / FIGURE).write_bytes(as_png(pilot_figure(metric, bounds, schedules), dpi=90))
    rows = [[name, path.length, path.excess_work] for name, path in schedules.items()]
    console.print(_table(experiment.COLUMNS[:3], rows))


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    table = Table(*columns, box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for name, *figures in rows:
        table.add_row(Text(name), *("-" if one is None else f"{one:.4g}" for one in figures))
    return table
