"""``curriculum-gym trust``."""

from pathlib import Path
from typing import Annotated

import typer

from curriculum_gym.files import read_yaml
from curriculum_gym.zoo.commands.options import say
from curriculum_gym.zoo.config.trust import grant, untrusted
from curriculum_gym.zoo.storage.run_folder import CONFIG, RunFolder


def trust(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="Run folders, or configs.")],
) -> None:
    """Let the other commands run the code that a run's settings name. Read them first."""
    for run in runs:
        file = run if run.is_file() else run / CONFIG
        config = read_yaml(file) if run.is_file() else RunFolder(run).config()
        if isinstance(config, dict) and (names := untrusted(file, config)):
            grant(file, config)
            say(f"{run} may now use: {', '.join(names)}")
        else:
            say(f"{run} names no code that needs your trust.")
