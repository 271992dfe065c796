"""The ``eval`` section of a preset."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from curriculum_gym.core.task_sets import CRITERIA, checked_specs
from curriculum_gym.errors import unknown
from curriculum_gym.files import with_numbers
from curriculum_gym.zoo.config.fields import Count, Number, Section

# A file's tasks are copied into config.yaml, which must stay within the limits on YAML files.
MAX_LISTED_VALUES = 10_000


def _check_sets(specs: Any) -> dict[str, Any]:
    checked = checked_specs(with_numbers(specs))
    listed = [task for spec in checked.values() for task in spec.get("tasks", ())]
    if sum(map(len, listed)) > MAX_LISTED_VALUES:
        raise ValueError(
            f"The listed tasks hold over {MAX_LISTED_VALUES:,} values. Keep fewer, or use a grid."
        )
    return checked


def _check_criterion(name: Any) -> str:
    if name not in CRITERIA:
        raise unknown("score", name, CRITERIA)
    return name


class EvalSettings(Section):
    """How to evaluate on the targets, and on what else."""

    every: Count | None = None
    episodes: Count = 10
    deterministic: bool = True
    gamma: Annotated[Number, Field(ge=0, le=1)] | None = None
    tries: Count = 1
    success: str | None = None
    min_return: Number | None = None
    best_by: Annotated[str, BeforeValidator(_check_criterion)] | None = None
    sets: Annotated[dict[str, Any], BeforeValidator(_check_sets)] | None = None
    probes: bool | None = None
