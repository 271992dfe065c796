"""``curriculum-gym compare``: train presets × seeds in parallel, and report on them."""

import shlex
import signal
from pathlib import Path
from typing import Annotated

import typer

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files import as_path
from curriculum_gym.zoo.commands.env_presets import Knobs, Targets, env_preset, leave_preset
from curriculum_gym.zoo.commands.options import count, option
from curriculum_gym.zoo.commands.report import Metric, Threshold
from curriculum_gym.zoo.config.preset_files import parse_overrides
from curriculum_gym.zoo.knobs.presets import is_env_id

DEFAULT_SEEDS = 5


def compare(
    presets: Annotated[
        list[str],
        typer.Argument(
            metavar="ENV|PRESET...",
            help="An env id, or presets' names or files. The first is set against the rest.",
        ),
    ],
    knob: Knobs = None,
    target: Targets = None,
    seeds: Annotated[str | None, option("N", "Runs of each arm.", str(DEFAULT_SEEDS))] = None,
    steps: Annotated[str | None, option("N", "Timesteps of each run.", "the preset's")] = None,
    jobs: Annotated[str | None, option("N", "Runs at a time.", "one a core")] = None,
    out: Annotated[Path | None, option("DIR", "For runs and report.", "runs/compare-…")] = None,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Add target-only, uniform, linear and box arms.")
    ] = False,
    sweep: Annotated[
        list[str] | None, option("KEY=A,B", "An arm for each value. May be repeated.")
    ] = None,
    overrides: Annotated[
        list[str] | None, option("KEY=VALUE", "Change every arm. May be repeated.", False, "--set")
    ] = None,
    metric: Metric = "return",
    threshold: Threshold = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on Dask.")] = None,
    shared_disk: Annotated[
        bool, typer.Option("--shared-disk", help="Dask's workers write straight into --out.")
    ] = False,
) -> None:
    """Find out whether a curriculum helps: train arms × seeds, and write report.html."""
    _check_env_ids(presets, has_knobs=bool(knob or target))

    from rich.console import Console

    from curriculum_gym.zoo.comparing.plan import folder_name, plan_arms, plan_jobs
    from curriculum_gym.zoo.comparing.running import run_jobs
    from curriculum_gym.zoo.comparing.study import compare_command, write_study
    from curriculum_gym.zoo.reporting.report import check_scoring, report_runs

    if shared_disk and scheduler is None:
        raise CurriculumError("--shared-disk is for Dask's workers. Add --scheduler, or drop it.")
    metric, level = check_scoring(metric, threshold)
    runs, at_once, budget = count("--seeds", seeds), count("--jobs", jobs), count("--steps", steps)
    changes = [*(overrides or []), *([f"steps={budget}"] if budget else [])]
    first, *others = presets
    made = env_preset(first, knob, target, parse_overrides(changes))
    arms = plan_arms([made or first, *others], changes, sweep or [], baselines or bool(made))
    words = [made.name, *(target or knob or [])] if made else [Path(first).stem]
    name = folder_name(" ".join(["compare", *words, *(Path(other).stem for other in others)]))
    out = as_path(out) if out else Path("runs", name)
    planned = plan_jobs(arms, runs or DEFAULT_SEEDS, out)
    # Where and how fast the runs go is left out, as it changes no result.
    flags: dict[str, object] = {"--knob": knob, "--target": target, "--baselines": baselines}
    flags |= {
        "--sweep": sweep,
        "--set": overrides,
        "--seeds": runs or DEFAULT_SEEDS,
        "--steps": budget,
    }
    flags |= {"--metric": metric != "return" and metric, "--threshold": threshold}

    def record() -> None:
        write_study(out, compare_command(presets, flags), planned)
        if made:
            leave_preset(made, out)

    console = Console(highlight=False)
    # A batch system ends a job with SIGTERM. Like Ctrl-C, it lets the runs save checkpoints.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        failures = run_jobs(planned, out, console, at_once, scheduler, shared_disk)
    except KeyboardInterrupt:
        if out.is_dir():
            record()
        console.print("Stopped. Run the same command again to go on.")
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, previous)

    record()
    folders = [job.folder for job in planned]
    report_runs(console, folders, out / "report.html", metric, level, study=out)
    if failures:
        typer.echo(
            f"{len(failures)} of {len(planned)} runs failed. Each one's folder has error.txt and "
            "output.log. Run the same command again to retry them.",
            err=True,
        )
        raise typer.Exit(1)


def _check_env_ids(sources: list[str], has_knobs: bool) -> None:
    for other in filter(is_env_id, sources[1:]):
        raise CurriculumError(f"A study is of one env, which comes first. Run {other} on its own.")
    if not has_knobs and is_env_id(sources[0]):
        raise CurriculumError(
            "A curriculum needs something to move. Name it with --target or --knob. To see what "
            f"there is: curriculum-gym knobs {shlex.quote(sources[0])}"
        )
