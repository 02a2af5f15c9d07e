"""`jaxrt render`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jaxrt
from jaxrt.cli.cache import use_compilation_cache
from jaxrt.errors import InputError
from jaxrt.io.pictures import check_output


def run_render(scene: "jaxrt.Scene", outputs: Sequence[Path], layer_names: Sequence[str], progress: bool) -> bool:
    """Whether every file was written. After Ctrl-C it writes the picture so far, and raises again."""
    for path in outputs:
        check_output(path)
    use_compilation_cache()
    layers = jaxrt.render_layers(scene, layer_names) if layer_names else {}
    checkpoint = outputs[0].with_name(f".{outputs[0].name[-200:]}.checkpoint.npz")
    try:
        image = jaxrt.render(scene, progress=progress, checkpoint=checkpoint)
    except jaxrt.Interrupted as stop:
        print(f"jaxrt: {stop}; keeping the picture so far, and the same command goes on from there", file=sys.stderr)
        _save(scene, stop.image, outputs, layers)
        raise
    if written := _save(scene, image, outputs, layers):
        checkpoint.unlink(missing_ok=True)
    return written


def _save(scene: "jaxrt.Scene", image: Any, outputs: Sequence[Path], layers: dict[str, Any]) -> bool:
    written = True
    for path in outputs:
        try:
            jaxrt.save(image, path, scene.film.tonemap, layers)
        except (OSError, InputError) as error:  # the other files may still save the render
            print(f"jaxrt: {path} was not written: {error}", file=sys.stderr)
            written = False
    return written
