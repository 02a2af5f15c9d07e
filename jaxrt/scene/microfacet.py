"""Distributions of microscopic normals, in the shading frame, where +z is the surface's normal."""

import math

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record
from jaxrt.core.vector import UP, Pair, Real, Vec
from jaxrt.sampling.warps import spherical_cap

LEAST_ALPHA = 1e-4  # narrower lobes are lost in the rounding of float32 directions


@record
class GGX:
    alpha: Array

    def sample(self, wo: Vec, u: Pair) -> Vec:
        """A normal that `wo` can see, by spherical caps (Dupuy and Benyoub, 2023)."""
        stretched = Vec(self.alpha * wo.x, self.alpha * wo.y, wo.z) * (1 / self._stretch(wo))
        half = spherical_cap(u, 1 + stretched.z) + stretched
        return Vec(self.alpha * half.x, self.alpha * half.y, half.z).normalized()

    def density(self, wo: Vec, normal: Vec) -> Real:
        """The density of `sample`, divided by wo · normal: D G₁(wo) / cos θo."""
        spread = normal.x * normal.x + normal.y * normal.y + (self.alpha * normal.z) ** 2
        return (2 / math.pi) * self.alpha**2 / (spread * spread * (wo.z + self._stretch(wo)))

    def masking(self, w: Vec) -> Real:
        """Smith's G₁: the share of the facets turned toward `w` that it can see."""
        return 2 * abs(w.z) / (abs(w.z) + self._stretch(w))

    def _stretch(self, w: Vec) -> Array:
        return jnp.sqrt(self.alpha**2 * (w.x * w.x + w.y * w.y) + w.z * w.z)


@record
class Smooth:
    """Every facet lies flat: a delta distribution."""

    def sample(self, wo: Vec, u: Pair) -> Vec:
        return UP

    def density(self, wo: Vec, normal: Vec) -> Real:
        return math.inf

    def masking(self, w: Vec) -> Real:
        return 1.0
