"""The bundled scenes, which `example:NAME` stands for wherever a scene file is expected."""

import os
from pathlib import Path

from jaxrt.errors import Fault, InputError, suggestion

PREFIX = "example:"


def examples() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel carries configs/ inside the package; a checkout has it alongside.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def resolve(source: str | os.PathLike[str]) -> Path:
    if not (isinstance(source, str) and source.startswith(PREFIX)):
        return Path(source).expanduser()
    name, known = source.removeprefix(PREFIX), examples()
    if name not in known:
        raise InputError(Fault(f"no such example{suggestion(name, known)}", file=source))
    return known[name]
