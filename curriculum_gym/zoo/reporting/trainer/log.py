"""Read a trainer's ``curriculum.jsonl``, and add up its counts."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pydantic

from curriculum_gym.errors import CurriculumError, check_format
from curriculum_gym.files.validation import Model
from curriculum_gym.zoo.reporting.traces import Trace

TRAINER_LOG = "curriculum.jsonl"
Whole = Annotated[int, pydantic.Field(ge=0, lt=2**53)]


class Count(pydantic.BaseModel):
    """The prompts of a family since the last log, or those at one value of a parameter."""

    step: int = 0
    split: str = ""
    family: str
    parameter: str | None
    value: float | str | None
    groups: Whole
    tied: Whole
    completions: Whole
    solved: Whole | None
    reward: float | None


class _Line(pydantic.BaseModel):
    step: Whole
    split: str
    logs: dict[str, float] = {}
    counts: list[Count] = []


class _Header(pydantic.BaseModel):
    format: int


class TrainerLog(NamedTuple):
    """The trainer's logged numbers by key, and every count, in the order of the steps."""

    traces: dict[str, Trace]
    counts: list[Count]

    @property
    def metric(self) -> str:
        """What `score` measures."""
        is_judged = all(one.solved is not None for one in self.counts if one.completions)
        return "success" if is_judged else "reward"

    def totals(self, split: str) -> list[Count]:
        """The counts of whole families, in "train" or "eval"."""
        return [one for one in self.counts if one.parameter is None and one.split == split]

    def score(self, counts: Sequence[Count]) -> float:
        """The share of these completions that succeeded, or their mean reward. NaN with none."""
        total = sum(one.completions for one in counts)
        if self.metric == "success":
            return sum(one.solved or 0 for one in counts) / total if total else math.nan
        return sum((one.reward or 0) * one.completions for one in counts) / (total or math.nan)

    def breakdowns(self) -> dict[str, dict[str, list[Count]]]:
        """The counts by family if there are several, and by the values of each parameter."""
        found: dict[str, dict[float | str, list[Count]]] = defaultdict(lambda: defaultdict(list))
        is_mix = len({one.family for one in self.counts}) > 1
        for one in self.counts:
            if one.value is not None:
                found[f"{one.parameter}{f' in {one.family}' * is_mix}"][one.value].append(one)
            elif is_mix:
                found["family"][one.family].append(one)
        return {
            name: {
                value if isinstance(value, str) else f"{value:g}": own[value]
                for value in sorted(own, key=lambda value: 0 if isinstance(value, str) else value)
            }
            for name, own in found.items()
        }


def read_log(folder: Path) -> TrainerLog:
    """Nothing else in the folder is opened."""
    file = folder / TRAINER_LOG
    try:
        header, *texts = file.read_text("utf-8-sig", errors="replace").strip().split("\n")
    except OSError as error:
        raise CurriculumError(f"Cannot read {file}: {error.strerror}.") from None
    check_format(file, _parse(_Header, header, file).format, 1)
    lines = [_parse(_Line, text, file) for text in texts[:-1] if text.strip()]
    with contextlib.suppress(CurriculumError):  # A killed trainer may leave half a line.
        lines += [_parse(_Line, text, file) for text in texts[-1:]]
    if not lines:
        raise CurriculumError(
            f"{file} holds no step yet. Train for longer, or lower the trainer's logging_steps."
        )
    keys = dict.fromkeys(key for line in lines for key in line.logs)
    steps = np.array([line.step for line in lines], dtype=float)
    traces = {
        key: Trace.of_means(steps, np.array([line.logs.get(key, np.nan) for line in lines]))
        for key in keys
    }
    for line in lines:
        for one in line.counts:
            one.step, one.split = line.step, line.split
    return TrainerLog(traces, [one for line in lines for one in line.counts])


def _parse(model: type[Model], line: str, file: Path) -> Model:
    try:
        return model.model_validate_json(line)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        raise CurriculumError(
            f"{file} is damaged ({where}{fault['msg']}). Copy it again."
        ) from None
