"""``curriculum-gym train``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from curriculum_gym.core.parameters import format_task
from curriculum_gym.zoo.commands.env_presets import Knobs, Targets, env_preset, leave_preset
from curriculum_gym.zoo.commands.options import count, option, print_values, say
from curriculum_gym.zoo.config.preset_files import parse_overrides
from curriculum_gym.zoo.running import runs
from curriculum_gym.zoo.running.progress import progress_bar
from curriculum_gym.zoo.storage import run_folder

# The evaluation that chose the best model flatters it, so only its fresh score is shown.
_NOT_IN_TABLE = ("best_eval_return", "format", "obstacle", "verdict")


def train(
    preset: Annotated[
        str,
        typer.Argument(
            metavar="ENV|PRESET", help="An env id, a preset's name or file, or a run to resume."
        ),
    ],
    knob: Knobs = None,
    target: Targets = None,
    steps: Annotated[str | None, option("N", "Timesteps to train for in all, like 1e6.")] = None,
    seed: Annotated[str | None, option("S", "The random seed.")] = None,
    out: Annotated[Path | None, option("DIR", "The run folder.", "runs/NAME-seedS")] = None,
    overrides: Annotated[
        list[str] | None, option("KEY=VALUE", "Change settings of the preset.", False, "--set")
    ] = None,
    resume: Annotated[
        bool, option(None, "Go on with the run. Its steps and gates may change.", False, "--resume")
    ] = False,
    threads: Annotated[str, option("N", "Torch's threads.", True)] = "1",
    start_from: Annotated[
        Path | None, option("RUN", "Start with the weights of this run or zip.", False, "--from")
    ] = None,
) -> None:
    """Train one agent, and leave its model, logs, plot and summary in a folder."""
    changes = parse_overrides(overrides or [])
    for key, value in (("seed", count("--seed", seed, low=0)), ("steps", count("--steps", steps))):
        if value is not None:
            changes[key] = value
    torch_threads = count("--threads", threads) or 1
    if made := env_preset(preset, knob, target, changes):
        changes = {key: changes[key] for key in changes.keys() & {"seed", "steps"}}
    source = made or preset
    with (
        runs.taken_folder(source, out, changes, resume) as folder,
        progress_bar(folder.path.name, "steps") as bar,
    ):
        summary = runs.train_in(
            folder, source, changes, resume, start_from, torch_threads, [bar], notify=say
        )
    shown = {key: value for key, value in summary.items() if key not in _NOT_IN_TABLE}
    if "reached_target" in shown:
        shown["reached_target"] = "yes" if shown["reached_target"] else "no"
    for key in shown.keys() & {"target", "stopped_at"}:
        shown[key] = format_task(shown[key], folder.record().parameters) or "-"
    print_values(shown)
    place = shlex.quote(str(folder.path))
    if summary.get("reached_target") is False:
        say(f"The target was not reached. {summary['obstacle']}")
        say(f"To go on: curriculum-gym train {place} --resume --steps {2 * summary['steps']}")
    if "verdict" in summary:
        say(summary["verdict"])
    if made:
        leave_preset(made, folder.path)
    say(f"Plot: {folder.path / run_folder.PLOT}")
    say(f"Logs: tensorboard --logdir {place}")
