"""``curriculum-gym geodesic``: plan the cheapest schedule between two tasks."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from curriculum_gym.core.paths import Waypoints
from curriculum_gym.errors import CurriculumError, check_count, check_number, unknown
from curriculum_gym.files import as_number
from curriculum_gym.zoo.commands.options import number, option
from curriculum_gym.zoo.config.pairs import parse_pairs, parse_task
from curriculum_gym.zoo.storage.writing import ELSEWHERE, writing

MAX_TICKS = 1_000_000
MAX_SIZE = 200
_GRID_START, _GRID_END = "top_right=0,bottom_left=1", "top_right=1,bottom_left=0"
_on_grid = partial(option, panel="On the grid world's exact model")
_on_pilots = partial(option, panel="On pilot runs of a preset")


def geodesic(
    start: Annotated[str | None, option("TASK", "The first task.", _GRID_START)] = None,
    end: Annotated[str | None, option("TASK", "The last task.", _GRID_END)] = None,
    bounds: Annotated[str | None, option("a=0:1,b=-1:1", "Where the path may go.")] = None,
    ticks: Annotated[str, option("N", "Rows of the schedule.", True)] = "1000",
    out: Annotated[Path, option("DIR", "The folder to write to.", True)] = Path("runs/geodesic"),
    metric: Annotated[str | None, _on_grid("NAME", "regret or friction.", "regret")] = None,
    temperature: Annotated[
        float | None, _on_grid("ALPHA", "The learners' temperature.", "1")
    ] = None,
    size: Annotated[int | None, _on_grid("N", "Cells on a side.", "7")] = None,
    goals: Annotated[str | None, _on_grid("door=0:3", "Cells of goals with other names.")] = None,
    slip: Annotated[float | None, _on_grid("P", "The chance of a random move.", "0")] = None,
    preset: Annotated[str | None, _on_pilots("PRESET", "The env and the agent.")] = None,
    pilots: Annotated[
        str | None, _on_pilots("N|FILE", "Levels of each weight, or a CSV file of tasks.", "3")
    ] = None,
    pilot_steps: Annotated[
        str | None, _on_pilots("N", "Training steps at a task.", "20000")
    ] = None,
    pilot_samples: Annotated[str | None, _on_pilots("N", "Steps to measure over.", "10000")] = None,
) -> None:
    """Plan the cheapest schedule between two tasks, on the grid world or on pilot runs."""
    if preset is None:
        stray = {"pilots": pilots, "pilot-steps": pilot_steps, "pilot-samples": pilot_samples}
        _refuse(stray, "needs --preset. Add that, or leave this out")
    else:
        stray_on_grid = {"temperature": temperature, "size": size, "goals": goals, "slip": slip}
        _refuse(stray_on_grid, "is for the grid world's model. With --preset, set it in the preset")
        if metric not in (None, "friction"):
            raise CurriculumError("Pilot runs can measure only friction. Leave --metric out.")
    if (start is None) != (end is None) or (preset and start is None):
        raise CurriculumError(f"Give both --start and --end, each like {_GRID_START}.")

    from curriculum_gym.zoo.commands import geodesic_plans as plans

    request = plans.Request(
        parse_task("--start", _GRID_START if start is None else start),
        parse_task("--end", _GRID_END if end is None else end),
        {} if bounds is None else parse_pairs("--bounds", bounds, "low:high"),
        check_count("--ticks", check_number("--ticks", number("--ticks", ticks), 2, MAX_TICKS)),
        out.expanduser(),
    )
    with writing(out, ELSEWHERE):
        if preset is None:
            env = _grid(request.start, size, goals, slip)
            alpha = 1.0 if temperature is None else temperature
            plans.plan_on_grid(request, env, alpha, (metric or "regret").lower())
        else:
            given = {"steps": pilot_steps, "samples": pilot_samples}
            counts = {key: number(f"--pilot-{key}", text) for key, text in given.items() if text}
            pilot = plans.PresetPilot(preset, **counts)
            plans.plan_on_pilots(request, pilot, preset, _parse_pilots(pilots or "3"))


def _refuse(options: dict[str, Any], why: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise CurriculumError(f"--{name} {why}.")


def _grid(start: dict[str, float], size: int | None, goals: str | None, slip: float | None) -> Any:
    """The grid with a goal for each weight of ``start``."""
    from curriculum_gym.envs.grid_world import GridWorld, named_cells

    size = int(check_number("--size", 7 if size is None else size, 2, MAX_SIZE))
    placed = {} if goals is None else parse_pairs("--goals", goals, "row:column")
    cells = named_cells(size) | placed
    for name in start:
        if name not in cells:
            raise CurriculumError(
                f"--start: {unknown('goal', name, cells)} Or place it, like --goals {name}=0:3."
            )
    return GridWorld(size, {name: cells[name] for name in [*start, *placed]}, slip or 0.0)


def _parse_pilots(text: str) -> int | list[dict[str, float]]:
    if as_number(text) is not None:
        return check_count("--pilots", as_number(text), low=2)
    return Waypoints.from_csv(Path(text).expanduser()).points
