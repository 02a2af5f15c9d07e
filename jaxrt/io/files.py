"""Writing files so that a reader, or a crash, never finds half of one."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jaxrt.errors import Fault, InputError


def check_writable(path: Path) -> None:
    """Fail now rather than after the render. Missing folders are made."""
    try:
        if path.is_dir():
            raise InputError(Fault("cannot write here: it is a folder", file=str(path)))
        folder = path.resolve().parent
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(Fault(f"cannot write here: {cause}", file=str(path))) from None


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is whole and on the disk."""
    path = path.resolve()  # write through a link, not over it
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
