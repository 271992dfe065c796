"""``curriculum-gym knobs``: list what a curriculum can move in an env."""

import json
import shlex
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curriculum_gym.errors import CurriculumWarning
from curriculum_gym.wrappers.disturbances import DISTURBANCES
from curriculum_gym.zoo.commands.options import printable, say
from curriculum_gym.zoo.config.pairs import Values, spell_values
from curriculum_gym.zoo.config.preset_files import parse_overrides
from curriculum_gym.zoo.knobs.presets import env_settings
from curriculum_gym.zoo.knobs.survey import Finding, example, survey
from curriculum_gym.zoo.knobs.trials import Trials


def knobs(
    env: Annotated[str, typer.Argument(metavar="ENV", help="An env id, or module:Env-v0.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="env.kwargs.a=1", help="Change how the env is made."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List what can be moved in an env, and whether moving it changed a seeded rollout."""
    with Console(stderr=True).status("Trying each knob"):
        trials = Trials(env_settings(env, parse_overrides(overrides or [])))
        findings = sorted(survey(trials), key=lambda one: (not one.effect, not one.needs))
    if not trials.is_seeded:
        warnings.warn(
            f"{env} does not repeat itself from a seed, so effects may go unseen. Have its reset "
            "call super().reset(seed=seed), and draw from self.np_random.",
            CurriculumWarning,
            stacklevel=1,
        )
    if as_json:
        typer.echo(json.dumps(list(map(_as_data, findings)), indent=2))
        return
    _print_table(findings)
    disturbances = ", ".join(name for name in DISTURBANCES if name != "push")
    say(f"\nAny env also takes {disturbances}.")
    name, values, target = example(trials, findings)
    flags = ["--knob", f"{name}={spell_values(values)}", "--target", f"{name}={_short(target)}"]
    flags += [word for override in overrides or [] for word in ("--set", override)]
    say("To see whether a curriculum helps, put what you want solved after --target:\n")
    say(shlex.join(["curriculum-gym", "compare", env, *flags]))


def _as_data(finding: Finding) -> dict[str, Any]:
    needs = {"needs": {finding.needs: True}} if finding.needs else {}
    return finding.knob._asdict() | {"effect": finding.effect} | needs


def _print_table(findings: Sequence[Finding]) -> None:
    table = Table("Knob", "Kind", "Value", "In a seeded rollout", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    # A humanoid has dozens of parts, which would push the rest off the screen.
    parts = [one for one in findings if one.knob.kind == "physics" and "." in one.knob.name]
    for knob, effect, needs in (one for one in findings if one not in parts):
        seen = "changed it" if effect else "no effect seen"
        seen += f" without {needs}=True" if needs else ""
        cells = (Text(printable(cell)) for cell in (knob.name, knob.kind, _short(knob.value), seen))
        table.add_row(*cells, style=None if effect or needs else "dim")
    Console().print(table)
    for effect, heading in ((True, "that changed it"), (False, "with no effect seen")):
        if names := [one.knob.name for one in parts if one.effect == effect]:
            Console().print(Text(printable(f"\nPhysics of one part {heading}: {', '.join(names)}")))


def _short(value: Values) -> str:
    return spell_values(float(f"{value:.5g}") if isinstance(value, float) else value)
