"""``curriculum-gym list``."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curriculum_gym.files import read_yaml
from curriculum_gym.zoo.commands.options import say
from curriculum_gym.zoo.config.preset_files import load_preset, shipped_presets
from curriculum_gym.zoo.storage.run_folder import to_yaml

STARTERS = ("car-pathfinder", "gate-pathfinder", "gate-gated", "pendulum-mew")


def list_presets(
    preset: Annotated[
        str | None, typer.Argument(help="Print this preset in full, as a file to start from.")
    ] = None,
) -> None:
    """List the presets by subject, or print one."""
    if preset is not None:
        data = load_preset(preset).to_data()
        del data["name"]  # A copy takes its name from its own file.
        typer.echo(to_yaml(data), nl=False)
        return
    files = shipped_presets()
    subjects = {"Start here": list(STARTERS)}
    for name, file in files.items():
        if name not in STARTERS:
            subjects.setdefault(file.parent.name.replace("-", " ").capitalize(), []).append(name)
    table = Table(box=None, padding=(0, 2, 0, 0), show_header=False)
    table.add_column(no_wrap=True)
    for subject, names in subjects.items():
        table.add_row(Text(subject, style="bold"))
        for name in names:
            table.add_row(f"  {name}", Text(read_yaml(files[name])["description"]))
        table.add_row()
    Console().print(table)
    say("Train one: curriculum-gym train NAME    Copy one: curriculum-gym list NAME > my.yaml")
