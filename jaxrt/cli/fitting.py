"""`jaxrt fit`, and `jaxrt check` of a fit file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxrt.api.scene import Scene, from_document
from jaxrt.cli.cache import use_compilation_cache
from jaxrt.config.document import Document
from jaxrt.config.fit_file import FitSpec, scene_of
from jaxrt.config.model import validate
from jaxrt.errors import InputError
from jaxrt.inverse.fit import fit, prepare
from jaxrt.inverse.views import View
from jaxrt.io.files import check_writable


def read_fit(file: Document, overrides: Mapping[str, Any]) -> tuple[FitSpec, Scene, list[View]]:
    """Overrides go to the fit file if they name one of its keys, and otherwise to the scene."""
    own = {key: value for key, value in overrides.items() if key in FitSpec.model_fields}
    spec = validate(FitSpec, file.with_values(own))
    scene = from_document(scene_of(file, spec), {key: value for key, value in overrides.items() if key not in own})
    views = [View(file.beside(v.target), v.set, file.beside(v.mask) if v.mask else None) for v in spec.views]
    try:
        prepare(scene, views, spec)
    except InputError as error:
        lines = {key: file.line_of(("free", str(i))) for i, key in enumerate(spec.free)}
        placed = (
            f if f.file else replace(f, file=file.file, line=lines.get(f.key) or file.line_of(tuple(f.key.split("."))))
            for f in error.faults
        )
        raise InputError(*placed) from None
    return spec, scene, views


def run_fit(file: Document, overrides: Mapping[str, Any], folder: Path, progress: bool) -> None:
    from jaxrt.inverse.report import RESULT, write_report

    spec, scene, views = read_fit(file, overrides)
    check_writable(folder / RESULT)
    use_compilation_cache()
    result = fit(
        scene, views, spec.free, bounds=spec.bounds, max_samples=spec.max_samples, seed=spec.seed, progress=progress
    )
    try:
        write_report(result, folder)
    finally:
        print(result)
