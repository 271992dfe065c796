"""The preset format: everything that decides a run. Reading it imports nothing that it names."""

# Pydantic copies each default, so mutable ones are safe.
# ruff: noqa: RUF012

from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from curriculum_gym.core.teacher import Teacher
from curriculum_gym.errors import check_format
from curriculum_gym.files import with_numbers
from curriculum_gym.naming import check_arguments, is_dotted, split_type
from curriculum_gym.teachers.specs import as_curricula
from curriculum_gym.wrappers import CurriculumWrapper
from curriculum_gym.zoo.config import rl_zoo
from curriculum_gym.zoo.config.components import (
    TEACHING_CALLBACKS,
    read_algorithm,
    read_arguments,
    read_callback,
)
from curriculum_gym.zoo.config.evaluation import EvalSettings
from curriculum_gym.zoo.config.fields import Count, NumberOrName, Section, Settings, Whole

FORMAT = 1


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_format(version: int) -> int:
    check_format("This preset", version, FORMAT)
    return version


def _check_wrapper(settings: dict[str, Any]) -> dict[str, Any]:
    check_arguments(CurriculumWrapper, settings, given=1)
    return settings


def _check_outer_wrapper(spec: Any) -> dict[str, Any]:
    name, settings = split_type(spec)
    dotted = name if is_dotted(name) else f"gymnasium.wrappers.{name}"
    return {"type": dotted, **with_numbers(settings)}


def _check_normalize(value: Any) -> Any:
    if isinstance(value, dict):
        return read_arguments(value)
    return pydantic.TypeAdapter(bool).validate_python(value)


def _is_stationary(spec: Any) -> bool:
    if not isinstance(spec, dict):
        return False
    if (kind := _type_name(spec)) == "curriculum_gym.teachers.baseline.baseline":
        return spec.get("kind") != "linear"
    if kind == "randomize":
        return not spec.get("start")
    if _type_name(spec.get("sampler")) == "uniform" and not spec.get("pace"):
        return True
    path = spec.get("path")
    if not isinstance(path, dict) or _type_name(path) != "line" or spec.get("gates"):
        return False
    ends = [value for name, value in path.items() if name != "type"]
    return all(isinstance(pair, list) and pair[:1] == pair[1:] for pair in ends)


def _type_name(spec: Any) -> str:
    return str(spec.get("type") if isinstance(spec, dict) else spec).lower()


Callback = Annotated[Any, BeforeValidator(read_callback)]


class EnvSettings(Section):
    """How to make the envs."""

    id: str
    kwargs: Settings = {}
    wrapper: Annotated[Settings, AfterValidator(_check_wrapper)] = {}
    wrappers: Annotated[
        list[Annotated[Any, BeforeValidator(_check_outer_wrapper)]], BeforeValidator(_listed)
    ] = []
    task: dict[str, NumberOrName] = {}
    frame_stack: Annotated[Count, Field(le=1024)] | None = None
    n_envs: Annotated[Count, Field(le=65_536)] = 1
    vec: Literal["dummy", "subprocess", "batched"] = "dummy"
    normalize: Annotated[Any, BeforeValidator(_check_normalize)] = False


class Preset(Section):
    """A checked preset. docs/presets.md describes every key."""

    format: Annotated[Count, AfterValidator(_check_format)] = FORMAT
    name: str = "run"
    description: str = ""
    env: EnvSettings
    algorithm: Annotated[dict[str, Any], BeforeValidator(read_algorithm)]
    curriculum: Annotated[Any, BeforeValidator(with_numbers)] = None
    callbacks: Annotated[list[Callback], BeforeValidator(_listed)] = []
    steps: Count
    seed: Annotated[Whole, Field(lt=2**31)] = 0
    eval: EvalSettings = EvalSettings()
    checkpoint_every: Count = 50_000

    @pydantic.model_validator(mode="before")
    @classmethod
    def _point_from_rl_zoo(cls, data: Any) -> Any:
        if isinstance(data, dict):
            data = rl_zoo.with_frame_stack(data)
            rl_zoo.check_top_level(data)
        return data

    def curricula(self) -> list[Teacher]:
        """Fresh teachers, as the ``curriculum`` key describes them. This imports their classes."""
        return as_curricula(self.curriculum or [])

    @property
    def is_stationary(self) -> bool:
        """Whether its teachers draw from the same tasks all along, as most baselines do.

        Such a run has no curriculum to finish. Nothing is imported to find this out.
        """
        specs = _listed(self.curriculum or [])
        is_taught = any(callback["type"] in TEACHING_CALLBACKS for callback in self.callbacks)
        return not is_taught and bool(specs) and all(map(_is_stationary, specs))

    def to_data(self) -> dict[str, Any]:
        """Plain data that gives this preset again, and extends no other."""
        return self.model_dump(exclude_none=True)
