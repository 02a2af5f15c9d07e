"""Fraunhofer diffraction: each ray lands off its place by a draw from the aperture's point-spread function."""

import jax.numpy as jnp
from jax import Array

from jaxrt.camera.aperture import Iris
from jaxrt.core.record import record
from jaxrt.core.tables import read
from jaxrt.core.trig import circle
from jaxrt.core.vector import Pair, rotated
from jaxrt.sampling.lottery import draw

RADII, ANGLES = 4096, 512  # quantiles
RINGS, RINGS_PER_UNIT = 256, 4  # the unit is wavelength / diameter


@record
class Pattern:
    """A point-spread function, as inverse distributions in polar form."""

    radii: Array  # times the share of light beyond, which stays finite: an edge's light falls as 1 / radius
    angles: Array  # in turns, for each ring; the last ring serves all beyond it

    def sample(self, u: Pair) -> Pair:
        radius = _interpolated(self.radii, 0, RADII, u[0]) / (1 - u[0])
        ring = jnp.minimum(radius * RINGS_PER_UNIT, RINGS - 1).astype(jnp.int32)
        x, y = circle(_interpolated(self.angles, ring * (ANGLES + 1), ANGLES, u[1]))
        return radius * x, radius * y


@record
class Diffraction:
    pattern: Pattern
    scale: Array  # pixels for each unit of the pattern and micrometre of wavelength

    def offset(self, iris: Iris, drawn: Pair, wavelength: Array) -> Pair:
        """A narrower aperture spreads light wider."""
        x, y = rotated(drawn, iris.turn) if iris.turn else drawn
        size = self.scale * wavelength
        return x * (size if iris.squeeze is None else size / iris.squeeze), y * size


def _interpolated(table: Array, start: Array | int, steps: int, u: Array) -> Array:
    step, rest = draw(steps, u)
    low, high = read(table, start + step), read(table, start + step + 1)
    return low + (high - low) * rest
