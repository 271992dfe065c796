"""The JSON files that say how a run, a map and a study came about."""

import importlib.metadata
import platform
from typing import Any

import pydantic

from curriculum_gym.core.parameters import Parameter

Changes = dict[str, tuple[Any, Any]]  # the old and the new value, by dotted key

FORMAT = 1
_PACKAGES = ("curriculum-gym", "gymnasium", "stable-baselines3", "torch", "numpy", "mujoco")


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that decide a run."""
    found = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return found | {"python": platform.python_version()}


class Start(pydantic.BaseModel):
    """One ``train`` command that worked on the run.

    Attributes:
        date: When it began, in UTC and ISO 8601.
        command: The command line, or the one that does what the call from Python did.
        versions: Of Python and the main packages.
        step: The timesteps that the run had behind it.
        changes: The old and the new value of each setting that it changed, by dotted key.
        source: The model whose weights it began with.
    """

    date: str
    command: str
    versions: dict[str, str]
    step: int = 0
    changes: Changes = {}
    source: str | None = None


class RunRecord(pydantic.BaseModel):
    """The contents of run.json.

    Attributes:
        parameters: The env's task parameters.
        teachers: The parameters that each teacher moves.
        targets: The target tasks that evaluations run, each with a value for every parameter.
        target_count: The number of targets, of which those may be a sample.
        starts: The first start, and each resumption.
    """

    model_config = pydantic.ConfigDict(ser_json_inf_nan="constants")

    format: int = FORMAT
    parameters: list[Parameter] = []
    teachers: list[list[str]] = []
    targets: list[dict[str, float]] = []
    target_count: int = 0
    starts: list[Start] = []


class MapRecord(pydantic.BaseModel):
    """map.json: the model that was scored, a task's fewest episodes, and the values held fixed."""

    format: int = FORMAT
    model: str
    steps: int | None
    episodes: int = 0
    fixed: dict[str, float] = {}


class StudyRecord(pydantic.BaseModel):
    """study.json: the words of a ``compare`` command, and the run folders that it makes."""

    format: int = FORMAT
    command: list[str]
    runs: list[str] = []
