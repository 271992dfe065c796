"""Read the small JSON records that lie beside a study, a map or a trainer's output."""

from pathlib import Path
from typing import TypeVar

import pydantic

from curriculum_gym.errors import CurriculumError, check_format
from curriculum_gym.files import read_text

Model = TypeVar("Model", bound=pydantic.BaseModel)


class _Versioned(pydantic.BaseModel):
    format: int = 1


def parse_stored(model: type[Model], text: str, file: Path) -> Model:
    """One JSON object of ``file``, if it has format 1."""
    try:
        check_format(file, _Versioned.model_validate_json(text).format, 1)
        return model.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        raise CurriculumError(
            f"{file} is damaged ({where}{fault['msg']}). Copy it again."
        ) from None


def read_stored(model: type[Model], file: Path) -> Model | None:
    """The record in a file, if there is such a file."""
    return parse_stored(model, read_text(file), file) if file.is_file() else None
