"""Write files so that they are either whole or as they were."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Give a path to write to. It takes the place of ``file`` only once it is whole."""
    partial = file.with_name(f".partial-{file.name}")
    partial.unlink(missing_ok=True)  # In a received folder, it could be a link to any file.
    try:
        yield partial
        sync(partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def copy_file(source: Path, copy: Path) -> None:
    """Copy a file, so that the copy appears only once it is whole."""
    with replacing(copy) as partial:
        shutil.copyfile(source, partial)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
