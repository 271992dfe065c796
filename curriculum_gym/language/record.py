"""``curriculum.jsonl``: what a trainer was taught, which ``curriculum-gym report`` reads.

The first line names the format and the families. Each later line is one of the trainer's logs,
with counts of the groups since the last, by family and by each parameter's value.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from curriculum_gym.atomic import replacing
from curriculum_gym.core.parameters import Parameter
from curriculum_gym.language.family import Family
from curriculum_gym.language.groups import Group

FILE, FORMAT = "curriculum.jsonl", 1
_BINS = 20


class Record:
    """Counts groups, and appends them to the file in ``folder``.

    The lines that the file has up to step ``start`` are kept, unless that is 0.
    """

    def __init__(self, families: Mapping[str, Family], folder: str, start: int) -> None:
        self._families, self._path = families, Path(folder, FILE)
        self._counts: dict[str, dict[tuple[Any, ...], Any]] = {}
        header = {name: _described(family) for name, family in families.items()}
        lines = [json.dumps({"format": FORMAT, "families": header})]
        if start and self._path.exists():
            for line in self._path.read_text("utf-8").splitlines()[1:]:
                with suppress(json.JSONDecodeError):  # A kill can cut the last line short.
                    lines += [line] * (json.loads(line)["step"] <= start)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as file:
            file.write_text("\n".join(lines) + "\n", "utf-8")

    def count(self, groups: Sequence[Group], split: str) -> None:
        """Take note of a batch of the ``"train"`` or ``"eval"`` split."""
        counts = self._counts.setdefault(split, defaultdict(Counter))
        for group in groups:
            (_, name, task, _), episodes = group
            sums = {
                "groups": 1,
                "tied": int(group.is_tied),
                "completions": len(episodes),
                "solved": sum(math.nan if one.success is None else one.success for one in episodes),
                "reward": sum(one.total_reward for one in episodes),
            }
            counts[name, None, None].update(sums)
            for one in (x for x in _parameters(self._families[name]) if x.name in task):
                counts[name, one.name, _binned(one, task[one.name])].update(sums)

    def write(self, step: int, split: str, logs: Mapping[str, Any]) -> None:
        """Append one of the trainer's logs, and what was counted since the last of its split."""
        counts = [
            dict(zip(("family", "parameter", "value"), key, strict=True), **sums)
            | {"solved": None if math.isnan(sums["solved"]) else sums["solved"]}
            | {"reward": sums["reward"] / sums["completions"] if sums["completions"] else None}
            for key, sums in self._counts.pop(split, {}).items()
        ]
        numbers = {k: x for k, x in logs.items() if isinstance(x, int | float) and math.isfinite(x)}
        line = json.dumps({"step": step, "split": split, "logs": numbers, "counts": counts})
        with self._path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")


def _parameters(family: Family) -> Sequence[Parameter]:
    return [] if family.is_by_row else family.source.parameters


def _described(family: Family) -> dict[str, Any]:
    known, driver = {one.name: one for one in _parameters(family)}, family.teachers.driver
    return {
        "teachers": [type(teacher).__name__ for teacher in driver.teachers],
        "parameters": list(known),
        "targets": [
            {name: _shown(known[name], value) for name, value in target.items()}
            for target in (driver.targets if known else ())
        ],
    }


def _shown(parameter: Parameter, value: float) -> float | str:
    return parameter.choices[int(value)] if parameter.choices else value


def _binned(parameter: Parameter, value: float) -> float | str:
    """The nearest of 21 evenly spaced values, unless the parameter has no more than that."""
    span = parameter.high - parameter.low
    if parameter.choices or span == 0 or (parameter.integer and span <= _BINS):
        return _shown(parameter, value)
    if math.isinf(span):
        return float(f"{value:.1g}")
    low, high, place = map(parameter.to_coordinate, (parameter.low, parameter.high, value))
    nearest = round((place - low) / (high - low) * _BINS) / _BINS
    return parameter.between(parameter.low, parameter.high, nearest)
