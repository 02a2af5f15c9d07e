"""Choosing among the lights, in proportion to what each would give the shaded point if unshadowed."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import Array

from jaxrt.core.motion import posed
from jaxrt.core.record import record, select, static
from jaxrt.core.tables import Catalog, Index, row, take
from jaxrt.core.vector import Pair, Ray, Real, Vec
from jaxrt.geometry.aggregate import Hit
from jaxrt.scene.light_tree import LightTree
from jaxrt.scene.lights import Light, LightSample

R = TypeVar("R")


@record
class LightChoice:
    sample: LightSample  # its weight and solid angle allow for the choice; the weight is 0 where no light reaches
    index: Array
    color: Vec
    shape: Index  # the glowing shape that its shadow ray is to skip, or -1
    total: Array  # the sum of all importances, which `LightSet.identify` needs at the path's next hit


@record
class LightSet:
    lights: Catalog[Any]  # a table for each kind of `Light`; an image sky is the last
    tree: LightTree | None
    color: Vec
    light_of_shape: Array  # -1 for a shape that is not sampled as a light
    shape_of_light: Array
    lamps: range = static()  # the first lights, which have shapes
    only_lamp: int | None = static()  # `shape_of_light[0]`, if there is no other light
    glowing: tuple[int, ...] = static()  # those, and any planes that glow
    time: Array | None = None  # one ray's

    def dispatch(self, index: Array, method: Callable[[Any], R], among: Sequence[int] | None = None) -> R:
        return self.lights.dispatch(index, lambda light: method(posed(light, self.time)), among)

    def sample(self, point: Vec, u: Pair) -> LightChoice:
        if self.only_lamp is not None:
            index, odds, total, shape = jnp.int32(0), 1.0, jnp.float32(1), self.only_lamp
        elif self.tree:
            (index, odds, rest), total = self.tree.choose(point, u[0]), self.tree.total(point)
            u, shape = (rest, u[1]), take(self.shape_of_light, index)
        else:
            index, odds, total, u = self._choose(point, u)
            shape = take(self.shape_of_light, index)
        color, sample = take(self.color, index), self.dispatch(index, lambda light: light.sample(point, u))
        reaches, assumed = total > 0, odds
        if self.only_lamp is not None or self.tree:
            reach = self.dispatch(index, lambda light: light.reach(point))
            reaches, assumed = reaches & (reach > 0), self._assumed_odds(reach, color, total)
        weight = jnp.where(reaches, sample.weight * odds, 0.0)
        sample = dataclasses.replace(sample, weight=weight, solid_angle=sample.solid_angle * assumed)
        return LightChoice(sample, index, color * sample.tint, shape, total)

    def identify(self, ray: Ray, hit: Hit, total: Real) -> tuple[Array, Array]:
        """The light that a ray to a glowing shape has met, and 1 / the density with which `sample` gives that ray.

        They are -1 and infinity where the shape is no light from the ray's origin, as from inside it.
        """
        index = take(self.light_of_shape, hit.shape, self.glowing)
        reach, solid_angle = self.dispatch(
            index, lambda light: (light.reach(ray.origin), light.solid_angle(ray, hit)), self.lamps
        )
        odds = self._assumed_odds(reach, take(self.color, index, self.lamps), total)
        return select((index >= 0) & (reach > 0), (index, solid_angle * odds), (jnp.int32(-1), jnp.float32(jnp.inf)))

    def sky_odds(self, total: Real) -> Real:
        reach = self.lights.tables[-1].panorama.irradiance
        return self._assumed_odds(reach, row(self.color, len(self.lights) - 1), total)

    def _assumed_odds(self, reach: Real, color: Vec, total: Real) -> Real:
        """1 / the chance of choosing a light, as both strategies' weights take it.

        For a tree it is an estimate. That spares a second walk, and any weights that sum to 1 are unbiased.
        """
        if self.only_lamp is not None:
            return 1.0
        odds = total / (reach * color.sum())
        return odds + 1 if self.tree else odds

    def _choose(self, point: Vec, u: Pair) -> tuple[Array, Array, Array, Pair]:
        """A light, 1 / its chance, the total importance, and `u` stretched back over the unit square."""

        def importance(point: Vec, light: Light, index: Index) -> Array:
            return posed(light, self.time).reach(point) * row(self.color, index).sum()

        def advance(state: tuple, query: tuple[Vec, Array], light: Light, index: Index) -> tuple:
            below, chosen = state
            share = importance(query[0], light, index)
            return below + share, select((below <= query[1]) & (share > 0), (index, below, share), chosen)

        zero = jnp.float32(0)
        total = self.lights.fold(lambda total, *visited: total + importance(*visited), zero, point)
        target = u[0] * total
        _, (index, below, share) = self.lights.fold(advance, (zero, (jnp.int32(0), zero, zero)), (point, target))
        return index, total * (1 / share), total, (jnp.minimum((target - below) * (1 / share), 1 - 2.0**-24), u[1])
