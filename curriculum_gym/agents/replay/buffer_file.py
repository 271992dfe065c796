"""A replay buffer's file: an uncompressed ``.npz`` with a JSON header, streamed both ways."""

import contextlib
import io
import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from curriculum_gym.atomic import replacing
from curriculum_gym.errors import CurriculumError, check_format

FORMAT_VERSION = 2
_HEADER = "header.json"
_CHUNK_BYTES = 1 << 22

File = str | os.PathLike[str] | io.BufferedIOBase
# Each name goes with contiguous arrays that, joined along their first axis, make the stored one.
Contents = Iterable[tuple[str, list[np.ndarray]]]


def write(file: File, header: dict[str, Any], contents: Contents) -> None:
    """Write the file. A path keeps what it held until the new file is whole."""
    with _writing(file) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(_HEADER, json.dumps({"format_version": FORMAT_VERSION, **header}))
        for name, pieces in contents:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                layout = npy.header_data_from_array_1_0(pieces[0])
                npy.write_array_header_1_0(member, {**layout, "shape": _joined_shape(pieces)})
                for chunk in _chunks(pieces):
                    member.write(chunk.data)


@contextlib.contextmanager
def opened(file: File) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Give the header and the archive. Any sign of damage becomes a ``CurriculumError``."""
    try:
        with zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read(_HEADER))
            check_format(file, header["format_version"], FORMAT_VERSION)
            yield header, archive
    except CurriculumError:
        raise
    except OSError as error:
        raise CurriculumError(f"Cannot read {file}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise CurriculumError(
            f"{file} is damaged, or was not written by RelabelBuffer.save ({error}). "
            "Use another copy, or start with an empty buffer."
        ) from error


def read_into(archive: zipfile.ZipFile, contents: Contents) -> None:
    """Fill the arrays of ``contents`` in place. The archive checks each one's checksum."""
    for name, pieces in contents:
        with archive.open(f"{name}.npy") as member:
            npy.read_magic(member)
            expected = (_joined_shape(pieces), False, pieces[0].dtype)
            if npy.read_array_header_1_0(member) != expected:
                raise ValueError(f"{name} has the wrong shape or type")
            for chunk in _chunks(pieces):
                chunk[:] = np.frombuffer(member.read(len(chunk)), np.uint8)


def _joined_shape(pieces: list[np.ndarray]) -> tuple[int, ...]:
    return (sum(map(len, pieces)), *pieces[0].shape[1:])


def _chunks(pieces: list[np.ndarray]) -> Iterator[np.ndarray]:
    for piece in pieces:
        raw = piece.reshape(-1).view(np.uint8)
        for start in range(0, len(raw), _CHUNK_BYTES):
            yield raw[start : start + _CHUNK_BYTES]


@contextlib.contextmanager
def _writing(file: File) -> Iterator[IO[bytes] | io.BufferedIOBase]:
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(file)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial, partial.open("wb") as stream:
        yield stream
