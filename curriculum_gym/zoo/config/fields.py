"""The kinds of value that a preset's sections are made of."""

from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator

from curriculum_gym.errors import CurriculumError, check_count, check_number
from curriculum_gym.files import with_numbers


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise CurriculumError(f"Expected a number, not {str(value).lower()}.")
    return with_numbers(value)


def _count(value: Any, low: int = 1) -> int:
    return check_count("The value", _number(value), low)


def _number_or_name(value: Any) -> float | str:
    value = _number(value)
    return value if isinstance(value, str) else check_number("The value", value)


Count = Annotated[int, BeforeValidator(_count)]
Whole = Annotated[int, BeforeValidator(lambda value: _count(value, low=0))]
Number = Annotated[float, BeforeValidator(lambda value: check_number("The value", _number(value)))]
NumberOrName = Annotated[float | str, BeforeValidator(_number_or_name)]
Settings = Annotated[dict[str, Any], BeforeValidator(with_numbers)]


class Section(pydantic.BaseModel):
    """Part of a preset. It refuses keys that it does not know."""

    model_config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
