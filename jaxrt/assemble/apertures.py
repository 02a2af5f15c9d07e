"""The tables behind an aperture that is a picture, and behind diffraction."""

from functools import lru_cache
from typing import Any

import jax
import numpy as np

from jaxrt.camera.aperture import Blades, Disc, Stencil
from jaxrt.camera.diffraction import ANGLES, RADII, RINGS, RINGS_PER_UNIT, Pattern
from jaxrt.core.record import resident
from jaxrt.errors import Fault, InputError
from jaxrt.io.reading import Coded, resized
from jaxrt.sampling.lottery import Raster, deal

SIDE = 256  # an aperture's picture is at most this many pixels across
TICKETS = 2**18


def transmission(picture: Coded) -> np.ndarray:
    """Its brightness times its opacity, at no more than SIDE pixels across."""
    from PIL import Image

    values = picture.linear().clip(0).mean(axis=2) * picture.opacity()
    if not values.any():
        raise InputError(Fault("the aperture's picture is all black, so no light would pass"))
    image = Image.fromarray(values.astype(np.float32))
    image.thumbnail((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(image)


def build_stencil(values: np.ndarray) -> Stencil:
    raster, held = Raster.of(values, TICKETS, bands=16)
    (height, width), pixel = held.shape, 2 / max(held.shape)
    padded, edges = np.pad(held / (TICKETS * pixel), 1), []
    for steps, (right, up) in ((-np.diff(padded[1:-1], axis=1), (1, 0)), (np.diff(padded[:, 1:-1], axis=0), (0, 1))):
        rows, columns = np.nonzero(steps)
        middle = (columns + up / 2 - width / 2) * pixel, (height / 2 - rows - right / 2) * pixel
        edges.append([*middle, steps[rows, columns] * right, steps[rows, columns] * up])
    x, y, across, up = np.concatenate(edges, axis=1)
    tickets = np.maximum(deal(abs(across + up), TICKETS // 4), 1)
    share = tickets.sum() / tickets
    x, y, across, up = np.repeat([x, y, across * share, up * share], tickets, axis=1).astype(np.float32)
    return Stencil(raster, resident(((x, y), (across, up))))  # type: ignore


@lru_cache(maxsize=8)
def iris_pattern(blades: int | None, roundness: float | None) -> Pattern:
    opening = Blades(roundness, blades) if blades else Disc()
    y, x = np.mgrid[SIDE - 1 : -SIDE : -2, 1 - SIDE : SIDE : 2].astype(np.float32) / SIDE
    with jax.ensure_compile_time_eval():
        gauge = np.asarray(jax.jit(opening.gauge)((x, y)))
    return build_pattern(np.clip(0.5 + (1 - gauge) * SIDE / 2, 0, 1) ** 2)


def build_pattern(values: np.ndarray) -> Pattern:
    """The squared Fourier transform of the amplitude that passes."""
    from scipy import fft, ndimage

    fine, padding = 16, 8  # samples for each unit: along a radius, and in the transform
    amplitude = resized(np.sqrt(values), np.multiply(values.shape, SIDE) // max(values.shape))
    power = abs(fft.fft2(amplitude.astype(np.float32), (SIDE * padding,) * 2)) ** 2  # type: ignore
    reach = RINGS // RINGS_PER_UNIT
    radius, angle = (np.arange(reach * fine) + 0.5) / fine, (np.arange(4 * ANGLES) + 0.5) * (np.pi / 2 / ANGLES)
    places = np.array([-np.sin(angle), np.cos(angle)])[:, None] * radius[:, None] * padding
    polar = ndimage.map_coordinates(power, places, order=1, mode="grid-wrap") * radius[:, None]

    # Past the table, as much again lies beyond as in its outer half.
    outer = polar[len(polar) // 2 :]
    within = np.cumsum(np.append(0.0, polar.sum(axis=1))) / (polar.sum() + outer.sum())
    shares = np.linspace(0, 1, RADII + 1)
    radii: Any = np.interp(shares, within, np.arange(len(within)) / fine) * (1 - np.minimum(shares, within[-1]))
    rings = polar.reshape(RINGS, -1, len(angle)).sum(axis=1)
    rings[-1] = outer.sum(axis=0)
    running, turns = np.cumsum(np.pad(rings, [(0, 0), (1, 0)]), axis=1), np.linspace(0, 1, len(angle) + 1)
    angles = [np.interp(np.linspace(0, ring[-1], ANGLES + 1), ring, turns) for ring in running]
    return resident(Pattern(radii.astype(np.float32), np.concatenate(angles, dtype=np.float32)))  # type: ignore
