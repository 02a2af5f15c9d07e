"""Choosing among many lights in logarithmic time, by walking down a binary tree of clusters."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.control import repeat
from jaxrt.core.fusion import fused
from jaxrt.core.record import record, select
from jaxrt.core.tables import length, read, row
from jaxrt.core.vector import Vec


@record
class Cluster:
    center: Vec
    spread: Array  # the mean squared distance of its light from the centre
    strength: Array  # the irradiance at unit distance
    distant: Array | None  # the irradiance from lights at infinity

    def importance(self, point: Vec) -> Array:
        offset = point - self.center
        near = self.strength / jnp.maximum(offset.dot(offset), self.spread)
        return near if self.distant is None else near + self.distant


@record
class LightTree:
    clusters: Cluster  # the root is row 1, and the halves of row n are 2n and 2n + 1
    light_of_leaf: Array

    def total(self, point: Vec) -> Array:
        """Roughly the sum of all lights' importances."""
        return sum((row(self.clusters, i).importance(point) for i in range(8, 16)), jnp.float32(0))

    def choose(self, point: Vec, u: Array) -> tuple[Array, Array, Array]:
        """A light, 1 / its chance, and `u` stretched back over the unit interval."""

        def descend(point: Vec, node: Array, odds: Array, u: Array) -> tuple[Array, Array, Array]:
            first, second = (row(self.clusters, 2 * node + i).importance(point) for i in (0, 1))
            both = first + second
            goes_first = (u * both < first) | (second <= 0)
            before, share = select(goes_first, (0.0, first), (first, second))
            stretch = 1 / share
            u = jnp.minimum((u * both - before) * stretch, 1 - 2.0**-24)
            return 2 * node + jnp.where(goes_first, 0, 1), odds * (both * stretch), u

        leaves = length(self.light_of_leaf)
        start = jnp.int32(1), jnp.float32(1), u
        leaf, odds, u = repeat(leaves.bit_length() - 1, lambda _, state: fused(descend)(point, *state), start)
        return read(self.light_of_leaf, leaf - leaves), odds, u
