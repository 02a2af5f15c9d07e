"""Work in progress, kept in a file so that it outlives the process."""

import json
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxrt.errors import Fault, InputError
from jaxrt.io.files import atomic

FORMAT = 1


def check_format(found: Any, known: int, path: Path) -> None:
    if not isinstance(found, int) or found > known:
        raise InputError(
            Fault(f"this has format {found!r}, and this jaxrt reads up to {known}; upgrade it", file=str(path))
        )


@dataclass(frozen=True)
class Checkpoint:
    """An `.npz` file. Its `header` is JSON, with the format, the fingerprint and all that is not an array."""

    path: Path
    fingerprint: str  # of the work that it belongs to
    scratch: Path | None = None

    def read(self) -> dict[str, Any] | None:
        """None if there is none, or if it belongs to other work."""
        if not self.path.exists():
            return None
        try:
            with np.load(self.path, allow_pickle=False) as file:
                header = json.loads(file["header"].item())
                check_format(header["format"], FORMAT, self.path)
                if header["fingerprint"] == self.fingerprint:
                    return header["state"] | {name: file[name] for name in file.files if name != "header"}
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise InputError(
                Fault("this is not a checkpoint, or is damaged; delete it to start afresh", file=str(self.path))
            ) from None
        warnings.warn(f"{self.path} is from another scene or other settings; starting afresh", stacklevel=1)
        return None

    def write(self, state: dict[str, Any]) -> None:
        """Failing to is no reason to give up the work itself."""
        arrays: dict[str, Any] = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        others = {name: value for name, value in state.items() if name not in arrays}
        header = json.dumps(
            {"format": FORMAT, "fingerprint": self.fingerprint, "state": others}, default=lambda x: x.tolist()
        )
        try:
            with atomic(self.path, self.scratch) as file:
                np.savez(file, header=header, **arrays)
        except OSError as error:
            warnings.warn(f"{self.path} was not written: {error.strerror}", stacklevel=1)
