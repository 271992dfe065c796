"""Find a user's file, and turn it into text."""

import json
import os
import re
from os import PathLike
from pathlib import Path

from curriculum_gym.errors import CurriculumError

MAX_BYTES = 1_000_000
_ENCODING_FIX = 'Save it as UTF-8 text (from a spreadsheet, as "CSV UTF-8").'
BACKSLASH_FIX = "Between double quotes a backslash starts an escape: use single quotes, or /."


def as_path(name: str | PathLike[str], beside: Path = Path()) -> Path:
    """The file that a user means by ``name``. ``~`` is expanded, and ``\\`` may divide folders."""
    text = os.fspath(name)
    if re.search(r"[\x00-\x1f\ud800-\udc7f]", text):
        raise CurriculumError(f"The path {text!r:.300} holds a control character. {BACKSLASH_FIX}")
    path, slashed = (beside / os.path.expanduser(one) for one in (text, text.replace("\\", "/")))
    return slashed if not os.path.exists(path) and os.path.exists(slashed) else path


def read_text(path: str | PathLike[str], max_bytes: int = MAX_BYTES) -> str:
    """Read a file in UTF-8, UTF-16 or UTF-32, with any line ends, as ``\\n`` lines.

    Other bytes do no harm in a comment, so they are marked for `check_decoded`.
    """
    try:
        with open(as_path(path), "rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise CurriculumError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(raw) > max_bytes:
        raise CurriculumError(f"{path} is over the limit of {max_bytes:,} bytes. Shorten it.")
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if "\0" in text:
        raise CurriculumError(f"{path} is not UTF-8 text. {_ENCODING_FIX}")
    return re.sub(r"\r\r?\n|\r", "\n", text)


def check_decoded(where: str, value: str) -> None:
    """Refuse a value that was saved in a code page, which cannot be told from the others."""
    if "\ufffd" in value:
        raise CurriculumError(f"{where}: {value!r:.60} is not UTF-8 text. {_ENCODING_FIX}")
