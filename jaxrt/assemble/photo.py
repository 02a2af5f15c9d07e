"""A photograph with its depth map: mending the depths, and what the files tell about the camera."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxrt.config.document import Document
from jaxrt.core.record import record, resident, static
from jaxrt.errors import Fault, InputError
from jaxrt.io.reading import Coded, read_exif, read_picture, resized

SAME_SURFACE = 0.04  # neighbours whose depths differ by less than this fraction
MOST_JUMPS = 0.7  # where more of the pixels than this lie at a jump in depth, the camera saw only noise
FARTHEST = 1e6  # times the nearest depth; the sky stands there
EDGE_DOUBT = 0.008  # a depth camera may misplace an edge by this much of the picture's width
# What a filter makes of a bilinear texel, at the next pixel over.
LEAKS = {"box": 1 / 8, "tent": 1 / 6, "gaussian": 1 / 6}


@record
class Photo:
    texels: Any  # flat, with a border
    nearness: Any  # flat, in the reciprocal of the file's unit
    nearest: Any
    farthest: Any
    trusted: Any  # (height, width): where the depth was measured, and is clear of edges and clipped pixels
    size: tuple[int, int] = static()
    whole: bool = static()  # whether the depths were whole numbers


def build_photo(picture: Coded, depth: np.ndarray, film: tuple[int, int], kernel: str) -> Photo:
    from scipy import linalg, ndimage

    colors = picture.linear().clip(0)
    height, width, _ = colors.shape
    if abs(depth.shape[1] * height - depth.shape[0] * width) > max(*depth.shape, height, width):
        size = f"{depth.shape[1]} × {depth.shape[0]} pixels"
        raise InputError(Fault(f"is {size}, which is not the shape of the picture, {width} × {height}"))
    nearness, measured = (resized(table, (height, width)) for table in _mended(depth))
    edges = ndimage.morphological_gradient(nearness, 3) > 2 * SAME_SURFACE * nearness
    doubted = _grown(edges, int(EDGE_DOUBT * width)) | ~measured
    doubted |= _grown(~picture.valid().all(axis=2), 2)  # a clipped pixel's blur is too dim

    if film == (width, height):  # undo the blur of the lookup and the pixel filter, so that a pinhole gives it back
        leak = LEAKS[kernel]
        for _ in range(2):
            bands = np.array([[leak], [1 - 2 * leak], [leak]], np.float32).repeat(len(colors), axis=1)
            np.add.at(bands[1], [0, -1], leak)
            colors = (
                linalg.solve_banded((1, 1), bands, colors.reshape(len(colors), -1)).reshape(colors.shape).swapaxes(0, 1)
            )
    texels = np.pad(colors, [(1, 1), (1, 1), (0, 0)], "edge")
    texels, flat = resident((texels.ravel(), nearness.ravel()))
    return Photo(texels, flat, nearness.max(), nearness.min(), ~doubted, (width, height), depth.dtype.kind in "iu")


def _mended(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1 / depth, with holes and speckle filled from the nearest good pixel; and which pixels were good."""
    from scipy import ndimage

    known = depth > 0
    if depth.dtype == np.uint16:
        known &= depth < 2**16 - 1  # some cameras' mark for no reading
    nearness = np.divide(1, depth, out=np.zeros(depth.shape, np.float32), where=known, dtype=np.float32)
    padded, (height, width) = np.pad(np.where(known, nearness, -1), 1, "edge"), depth.shape
    alike = sum(
        abs(padded[y : y + height, x : x + width] - nearness) <= 2 * SAME_SURFACE * nearness
        for y in range(3)
        for x in range(3)
    )
    good = known & (alike >= 3)  # itself, and two neighbours, as a thin line has
    jumps = (
        ndimage.morphological_gradient(np.where(known, nearness, np.median(nearness)), 3) > 4 * SAME_SURFACE * nearness
    )
    good &= ~_grown(np.greater(ndimage.uniform_filter((jumps & known).astype(np.float32), 9), MOST_JUMPS), 2)
    good = good if good.any() else known
    if not good.any():
        raise InputError(Fault("has no depth above 0"))
    nearness = nearness[tuple(ndimage.distance_transform_edt(~good, return_distances=False, return_indices=True))]  # type: ignore
    return np.maximum(nearness, (nearness.max() or 1) / FARTHEST), good


def _grown(mask: Any, pixels: int) -> np.ndarray:
    from scipy import ndimage

    return np.asarray(ndimage.maximum_filter(mask, 2 * pixels + 1), bool)


def photo_defaults(source: Document) -> dict[str, Any]:
    """The keys that a scene with a photograph has left out, and that its file can fill in."""
    objects, camera, film = (source.data.get(section) or {} for section in ("objects", "camera", "film"))
    if not all(isinstance(section, dict) for section in (objects, camera, film)):
        return {}
    name = next(
        (name for name, shape in objects.items() if isinstance(shape, dict) and shape.get("type") == "rgbd"), None
    )
    if name is None or not isinstance(objects[name].get("color"), str):
        return {}
    try:
        (width, height), exif = _header(source.beside(objects[name]["color"]))
    except InputError as error:
        raise InputError(source.fault(("objects", name, "color"), str(error))) from None

    def lacks(section: dict[str, Any], *keys: str) -> bool:
        return all(section.get(key) is None for key in keys)

    defaults: dict[str, Any] = {"film.tonemap": "none"} if lacks(film, "tonemap") else {}
    if lacks(film, "width", "height"):
        defaults |= {"film.width": width, "film.height": height}
    if lacks(camera, "position", "look_at"):
        defaults |= {"camera.position": [0, 0, 0], "camera.look_at": [0, 0, -1]}
    if lacks(camera, "vfov", "aperture"):
        instead = {
            "focal_length_mm": ("equivalent_focal_length_mm", "lens"),
            "sensor_width_mm": ("sensor",),
            "f_number": ("lens",),
        }
        usable = "focal_length_mm" in exif or not lacks(camera, "focal_length_mm", *instead["focal_length_mm"])
        defaults |= {
            f"camera.{key}": value for key, value in exif.items() if usable and lacks(camera, key, *instead[key])
        }
        if usable and "f_number" in exif and lacks(objects[name], "f_number"):
            defaults[f"objects.{name}.f_number"] = exif["f_number"]
    return defaults


def _header(path: Path) -> tuple[tuple[int, int], dict[str, float]]:
    if found := read_exif(path):
        return found
    height, width, _ = read_picture(path).pixels.shape
    return (width, height), {}
