"""The pictures to fit, each with the scene that should reproduce it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from jaxrt.api.scene import Scene
from jaxrt.errors import Fault, InputError
from jaxrt.io.reading import Coded, read_picture


@dataclass(frozen=True)
class View:
    """A target picture, as an array or a path; the keys in which its scene differs; and which pixels to use.

    The fit uses the pixels where `mask`, an array or a picture file, is true or bright.
    """

    target: Any
    set: Mapping[str, Any] = field(default_factory=dict)
    mask: Any = None


@dataclass(frozen=True)
class Picture:
    """Each array is (height, width, 3); see `Coded`."""

    linear: np.ndarray
    valid: np.ndarray
    quantum: np.ndarray


@dataclass(frozen=True)
class Observation:
    scene: Scene
    picture: Picture


def observe(scene: Scene, view: View, free: Sequence[str], name: str) -> Observation:
    """`name` stands for the view in messages. The film takes the target's size, if their shapes are alike."""
    if shared := [key for key in free if key in view.set]:
        raise InputError(Fault(f"{shared[0]} is free, so all views share it and none can set it", f"{name}.set"))
    picture, scene = _picture(view.target, f"{name}.target"), scene.replace(view.set)
    (height, width, _), (film_width, film_height) = picture.pixels.shape, scene.film.size
    if abs(width * film_height - height * film_width) > max(width, height, film_width, film_height):
        cause = f"is {width} × {height} pixels, which is not the shape of the film, {film_width} × {film_height}"
        raise InputError(Fault(cause, f"{name}.target"))

    # A pixel beside a clipped one is dropped too: noise decides whether it is clipped, and that would bias the fit.
    valid = ndimage.minimum_filter(picture.valid(), size=(3, 3, 1))
    if view.mask is not None:
        given = view.mask if _is_path(view.mask) else np.asarray(view.mask, np.float32)
        mask = _picture(given, f"{name}.mask").linear()
        if mask.shape != valid.shape:
            cause = f"is {mask.shape[1]} × {mask.shape[0]} pixels, but its target is {width} × {height}"
            raise InputError(Fault(cause, f"{name}.mask"))
        valid &= mask > mask.max() / 4
    if not valid.any():
        raise InputError(Fault("every pixel is clipped or masked", f"{name}.target"))
    sized = scene.replace({"film.width": width, "film.height": height, "film.scale": None})
    return Observation(sized, Picture(picture.linear(), valid, picture.quantum()))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _picture(source: Any, key: str) -> Coded:
    if _is_path(source):
        return read_picture(Path(source).expanduser())
    try:
        return Coded.of(source)
    except ValueError as error:
        raise InputError(Fault(str(error), key)) from None
