"""Pixel filters. Each is a product of two 1D densities, and is sampled rather than weighted by."""

import math
from typing import Protocol

import jax.numpy as jnp
from jax import Array, lax


class Filter(Protocol):
    def sample(self, u: Array) -> Array:
        """An offset from the pixel's centre, in pixels."""
        ...


class BoxFilter:
    def sample(self, u: Array) -> Array:
        return u - 0.5


class TentFilter:
    def sample(self, u: Array) -> Array:
        reach = 1 - jnp.sqrt(1 - abs(2 * u - 1))
        return jnp.where(u < 0.5, -reach, reach)


class GaussianFilter:
    sigma = 0.5

    def sample(self, u: Array) -> Array:
        return self.sigma * math.sqrt(2) * lax.erf_inv(2 * u - 1)


FILTERS: dict[str, Filter] = {"box": BoxFilter(), "tent": TentFilter(), "gaussian": GaussianFilter()}
