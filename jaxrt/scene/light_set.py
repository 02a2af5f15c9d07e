"""Choosing among the lights, in proportion to what each would give the shaded point if unshadowed."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select, static
from jaxrt.core.tables import Catalog, Index, row, take
from jaxrt.core.vector import Pair, Ray, Real, Vec
from jaxrt.scene.lights import Light, LightSample


@record
class LightChoice:
    sample: LightSample  # its weight and solid angle allow for the choice; the weight is 0 where no light reaches
    index: Array
    color: Vec
    shape: Index  # the glowing shape, or -1
    total: Array  # the sum of all importances, which `LightSet.identify` needs at the path's next hit


@record
class LightSet:
    lights: Catalog[Light]
    color: Vec
    light_of_shape: Array  # -1 for a shape that is not sampled as a light
    shape_of_light: Array
    lamps: tuple[int, ...] = static()  # the shapes of the first lights; the rest have none
    glowing: tuple[int, ...] = static()  # those, and any planes that glow

    def sample(self, point: Vec, u: Pair) -> LightChoice:
        if len(self.lights) == 1:
            index, shape, total = jnp.int32(0), self.lamps[0] if self.lamps else -1, jnp.float32(1)
            reaches, odds = self.lights.dispatch(index, lambda light: light.reach(point)) > 0, 1.0
        else:
            index, odds, total, u = self._choose(point, u)
            reaches, shape = total > 0, take(self.shape_of_light, index)
        sample = self.lights.dispatch(index, lambda light: light.sample(point, u))
        weight = jnp.where(reaches, sample.weight * odds, 0.0)
        sample = dataclasses.replace(sample, weight=weight, solid_angle=sample.solid_angle * odds)
        return LightChoice(sample, index, take(self.color, index), shape, total)

    def identify(self, shape: Array, ray: Ray, distance: Array, total: Real) -> tuple[Array, Array]:
        """The light that a ray to this glowing shape has met, and 1 / the density with which `sample` gives that ray.

        They are -1 and infinity where the shape is no light from the ray's origin, as from inside it.
        """
        index, lamps = take(self.light_of_shape, shape, self.glowing), range(len(self.lamps))
        reach, solid_angle = self.lights.dispatch(
            index, lambda light: (light.reach(ray.origin), light.solid_angle(ray, distance)), lamps
        )
        odds = 1.0 if len(self.lights) == 1 else total / (reach * take(self.color, index, lamps).sum())
        return select((index >= 0) & (reach > 0), (index, solid_angle * odds), (jnp.int32(-1), jnp.float32(jnp.inf)))

    def _choose(self, point: Vec, u: Pair) -> tuple[Array, Array, Array, Pair]:
        """A light, 1 / its chance, the total importance, and `u` stretched back over the unit square."""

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
        return index, total * (1 / share), total, (jnp.minimum((target - below) * (1 / share), 1 - 2.0**-24), u[1])
