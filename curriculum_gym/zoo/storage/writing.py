"""Tell a failed write from the other errors of a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from curriculum_gym.errors import CurriculumError

ELSEWHERE = "Choose another --out."
_IN_A_RUN = (
    "Free some space or check the path. Earlier checkpoints are whole, and --resume goes on from "
    "them."
)


@contextmanager
def writing(place: Path, advice: str = _IN_A_RUN) -> Iterator[None]:
    """Blame the disk for an `OSError` inside. Only writes go inside, as an env may raise one."""
    try:
        yield
    except OSError as error:
        raise CurriculumError(
            f"Cannot write to {place}: {error.strerror or error}. {advice}"
        ) from None
