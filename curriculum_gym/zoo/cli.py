"""The command line."""

import functools
import io
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.text import Text
from typer.core import TyperCommand, TyperGroup

import curriculum_gym
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.zoo.commands.compare import compare
from curriculum_gym.zoo.commands.eval import eval
from curriculum_gym.zoo.commands.geodesic import geodesic
from curriculum_gym.zoo.commands.knobs import knobs
from curriculum_gym.zoo.commands.list import list_presets
from curriculum_gym.zoo.commands.options import printable
from curriculum_gym.zoo.commands.play import play
from curriculum_gym.zoo.commands.report import report
from curriculum_gym.zoo.commands.train import train
from curriculum_gym.zoo.commands.trust import trust
from curriculum_gym.zoo.running.interruption import Interrupted

_REPEATED_FLAGS = ("--set", "--task", "--grid", "--knob", "--target")


class _BareFlags:
    """Keeps Typer from showing ``<bool>`` beside a flag, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Group(_BareFlags, TyperGroup): ...


class _Command(_BareFlags, TyperCommand): ...


app = typer.Typer(
    cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in (knobs, train, compare, eval, report, list_presets, geodesic, play, trust):
    app.command(command.__name__.removesuffix("_presets"), cls=_Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(curriculum_gym.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, evaluate and compare agents under curricula."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake gives one message and exit status 2."""
    given = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        # A console's code page may lack λ, or a letter of the user's.
        if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_warning, set())
            app(_one_value_a_flag(given), prog_name="curriculum-gym")
    except CurriculumError as error:
        typer.echo(printable(f"Error: {error}"), err=True)
        sys.exit(2)
    except Interrupted as stop:
        resume = f"curriculum-gym train {shlex.quote(str(stop.folder))} --resume"
        typer.echo(f"Stopped and saved at step {stop.steps:,}. Go on with: {resume}", err=True)
        sys.exit(128 + stop.signal_number)


def _one_value_a_flag(arguments: Sequence[str]) -> list[str]:
    """Read ``--set a=1 b=2`` as ``--set a=1 --set b=2``, and so for its like."""
    spread: list[str] = []
    for argument in arguments:
        flag = spread[-2] if len(spread) > 1 else None
        if flag in _REPEATED_FLAGS and re.match(r"\w[\w.-]*=", argument):
            spread.append(flag)
        spread.append(argument)
    return spread


def _show_warning(
    seen: set[Any], message: Warning | str, category: type[Warning], *place: Any, **_: Any
) -> None:
    """An env that is built anew for each task may warn each time, so a place warns only once."""
    if issubclass(category, CurriculumWarning):
        print(printable(f"Warning: {message}"), file=sys.stderr)
    elif place[:2] not in seen:
        seen.add(place[:2])
        text = Text.from_ansi(warnings.formatwarning(message, category, *place[:2])).plain
        print(printable(text.rstrip()), file=sys.stderr)
