"""``curriculum-gym eval``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.commands.eval_sets import (
    check_writable,
    chosen_spec,
    print_scores,
    with_names,
    write_map,
)
from curriculum_gym.zoo.commands.options import count, option, print_values, say
from curriculum_gym.zoo.config.pairs import parse_task
from curriculum_gym.zoo.running.progress import progress_bar
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.run_folder import RunFolder, model_file

_GRID_EPISODES = 5


def eval(
    run: Annotated[Path, typer.Argument(help="A run folder, or a model's zip inside one.")],
    episodes: Annotated[
        str | None, option("N", "Episodes in all; with --grid, --on or --held-out, on each task.")
    ] = None,
    tries: Annotated[
        str | None, option("K", "Sampled episodes from each seed, for pass@k.")
    ] = None,
    deterministic: Annotated[
        bool | None,
        typer.Option("--deterministic/--stochastic", help="Take the likeliest action, or sample."),
    ] = None,
    best: Annotated[bool, typer.Option("--best", help="Use the best model, not the last.")] = False,
    task: Annotated[
        list[str] | None, option("name=value", "Use these values in place of the target's.")
    ] = None,
    seed: Annotated[str | None, option("S", "The first episode's seed.")] = None,
    against: Annotated[
        Path | None, option("RUN_OR_ZIP", "Report update sparsity from this other model.")
    ] = None,
    video: Annotated[Path | None, option("FILE", "Record an episode as a .gif or .mp4.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    grid: Annotated[
        list[str] | None,
        option("name=low:high:count", "Sweep a parameter, or give name=a,b,c. Writes a map."),
    ] = None,
    on: Annotated[
        str | None, option("SET_OR_CSV", "Score a set of the preset's, or a file of tasks.")
    ] = None,
    held_out: Annotated[
        str | None, option("N", "Score N seeds that the run has never used.")
    ] = None,
    out: Annotated[Path | None, option("DIR", "Where the map goes.", "RUN")] = None,
) -> None:
    """Evaluate a run's agent on its targets, or on other tasks."""
    file = model_file(run, best)
    folder = _folder_of(file)
    folder.check_trust()
    spec = chosen_spec(folder, grid, on, count("--held-out", held_out))
    changes = {"episodes": count("--episodes", episodes), "tries": count("--tries", tries)}
    # Tries that all took the likeliest action would be one try over again.
    samples = False if (changes["tries"] or 1) > 1 else None
    changes["deterministic"] = samples if deterministic is None else deterministic
    values = parse_task("--task", ",".join(task), names=True) if task else {}
    first_seed = count("--seed", seed, low=0)
    other = model_file(against) if against else None
    if grid:
        check_writable(out := out or folder.path)
    elif out:
        raise CurriculumError("--out is where a grid's map goes. Add --grid, or leave it out.")
    settings = folder.preset().eval
    given = {key: value for key, value in changes.items() if value is not None}
    if spec:
        # On a set, --episodes counts those of each task, and one try is enough.
        each = given.pop("episodes", None) or spec.get("episodes")
        spec["episodes"] = each or (min(settings.episodes, _GRID_EPISODES) if grid else None)
        given.setdefault("tries", 1)
    settings = settings.model_copy(update=given)
    if video:
        from curriculum_gym.zoo.evaluating.video import prepare_video

        prepare_video(video)

    from curriculum_gym.callbacks.episodes import shared_values
    from curriculum_gym.zoo.evaluating.saved_agent import open_agent
    from curriculum_gym.zoo.evaluating.sparsity import update_sparsity
    from curriculum_gym.zoo.storage.model_files import read_weights

    sparsity = update_sparsity(read_weights(other), read_weights(file)) if other else {}
    with open_agent(folder, file) as agent:
        with progress_bar("Scoring", "episodes", stderr=True) as bar:
            is_map = bool(grid) and episodes is None
            metrics, scores, records = agent.evaluate(
                settings, task=values, spec=spec, seed=first_seed, is_map=is_map, on_progress=bar
            )
        shared = shared_values([one.task for one in records])
        results = {"model": str(file), "task": shared, "episodes": len(records) // settings.tries}
        results |= {f"eval_{key}": value for key, value in metrics.items()} | sparsity
        if video:
            agent.film(records[0], video, settings.deterministic)
            results["video"] = str(video)
    if spec and out:
        results |= write_map(folder, scores, list(spec["grid"]), out, file)
    if as_json:
        if spec or len(scores) > 1:
            results["tasks"] = [{"task": s.task, "episodes": s.episodes, **s.means} for s in scores]
        say(json.dumps(results, indent=2))
    else:
        parameters = folder.record().parameters
        print_scores(scores, parameters)
        print_values(results | {"task": with_names(shared, parameters)})


def _folder_of(file: Path) -> RunFolder:
    """The run that a model belongs to. It may lie in one of the run's checkpoints."""
    in_checkpoint = file.absolute().parent.parent.name == run_folder.CHECKPOINTS
    return RunFolder(file.absolute().parents[2] if in_checkpoint else file.parent)
