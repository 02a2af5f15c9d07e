"""Choosing among the lights, in proportion to what each would give the shaded point if unshadowed."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select, static
from jaxrt.core.tables import Catalog, Index, row, take
from jaxrt.core.vector import Pair, Ray, Vec
from jaxrt.scene.lights import Light, LightSample


@record
class LightChoice:
    sample: LightSample  # its weight and pdf allow for the choice; the weight is 0 where no light reaches
    color: Vec
    shape: Index  # the glowing shape, or -1
    total: Array  # the sum of all importances, which `LightSet.pdf` needs at the path's next hit


@record
class LightSet:
    lights: Catalog[Light]
    color: Vec
    light_of_shape: Array  # -1 for a shape that is not sampled as a light
    shape_of_light: Array
    lamps: tuple[int, ...] = static()  # the shapes of the first lights; the rest have none

    def sample(self, point: Vec, u: Pair) -> LightChoice:
        if len(self.lights) == 1:
            index, shape = jnp.int32(0), self.lamps[0] if self.lamps else -1
            total = jnp.float32(1)
            chance = jnp.where(self.lights.dispatch(index, lambda light: light.reach(point)) > 0, 1.0, 0.0)
            inverse_chance = chance
        else:
            index, chance, total, u = self._choose(point, u)
            shape, inverse_chance = take(self.shape_of_light, index), 1 / chance
        sample = self.lights.dispatch(index, lambda light: light.sample(point, u))
        weight = jnp.where(chance > 0, sample.weight * inverse_chance, 0.0)
        sample = dataclasses.replace(sample, weight=weight, pdf=sample.pdf * chance)
        return LightChoice(sample, take(self.color, index), shape, total)

    def pdf(self, shape: Array, ray: Ray, distance: Array, total: Array) -> Array:
        """The density with which `sample`, from the ray's origin, gives this ray to this shape."""
        index, lamps = take(self.light_of_shape, shape), range(len(self.lamps))
        reach, pdf = self.lights.dispatch(
            index, lambda light: (light.reach(ray.origin), light.pdf(ray, distance)), lamps
        )
        chance = 1.0 if len(self.lights) == 1 else reach * take(self.color, index, lamps).sum() / total
        return jnp.where((index >= 0) & (reach > 0) & (total > 0), pdf * chance, 0.0)

    def _choose(self, point: Vec, u: Pair) -> tuple[Array, Array, Array, Pair]:
        """A light, its chance, the total importance, and `u` stretched back over the unit square."""

        def importance(point: Vec, light: Light, index: Index) -> Array:
            return light.reach(point) * row(self.color, index).sum()

        def advance(state: tuple, query: tuple[Vec, Array], light: Light, index: Index) -> tuple:
            below, chosen = state
            share = importance(query[0], light, index)
            return below + share, select((below <= query[1]) & (share > 0), (index, below, share), chosen)

        zero = jnp.float32(0)
        total = self.lights.fold(lambda total, *visited: total + importance(*visited), zero, point)
        target = u[0] * total
        _, (index, below, share) = self.lights.fold(advance, (zero, (jnp.int32(0), zero, zero)), (point, target))
        return index, share / total, total, (jnp.minimum((target - below) / share, 1 - 2.0**-24), u[1])
