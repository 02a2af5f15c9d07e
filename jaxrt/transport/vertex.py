"""What camera paths and photons have in common: arriving at a surface, and scattering off it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrt.core import spectrum
from jaxrt.core.record import record, select
from jaxrt.core.vector import ONE, Frame, Pair, Ray, Real, Vec
from jaxrt.geometry.aggregate import Hit
from jaxrt.sampling.sobol import PATH, WAVELENGTH_AND_TIME, Sampler
from jaxrt.scene.bsdfs import Response, Surface
from jaxrt.scene.world import Objects, World

T = TypeVar("T")

# Roulette starts once a path carries less than this, and keeps survivors at this level.
ROULETTE_LEVEL = 0.3
LEAST_SURVIVAL = 0.05  # even off black, whose colour still has a derivative

PAIRS_PER_BOUNCE = 3
LIGHT, DIRECTION, LOBE = range(PAIRS_PER_BOUNCE)


@record
class Path:
    ray: Ray
    throughput: Vec  # what surfaces have let through
    gain: Real  # the camera's and steering's weights and refraction's squeeze, which roulette must not mistake for loss
    pdf: Real  # of the ray's direction; infinite where light sampling could not have found it
    light_total: Real  # `LightChoice.total` at the ray's origin
    bounces: Array | int
    dispersed: Array | int | None  # 1 once the throughput holds the colour of the path's wavelength
    phase: Array | int | None  # see `transport.caustics`

    @staticmethod
    def start(world: World, ray: Ray, weight: Real, tint: Vec | None = None) -> "Path":
        """`tint` is the colour of its wavelength, if the camera has already given it one."""
        disperses = world.objects and world.objects.materials.dispersive
        return Path(
            ray,
            tint or ONE,
            weight,
            math.inf,
            1.0,
            0,
            int(bool(tint)) if disperses else None,
            0 if world.photons else None,
        )

    def pair(self, sampler: Sampler, use: int) -> Pair:
        return sampler.pair(PATH + PAIRS_PER_BOUNCE * self.bounces + use)


@record
class Vertex:
    objects: Objects
    hit: Hit
    material: Array
    surface: Surface
    frame: Frame
    wo: Vec  # back along the ray, in the frame

    @property
    def scatters(self) -> Array:
        return self.hit.found & self.objects.materials.scatters(self.material)

    @property
    def nearly_smooth(self) -> Array:
        return self.objects.materials.nearly_smooth(self.material)

    def evaluate(self, wi: Vec) -> Response:
        return self.objects.materials.evaluate(self.material, self.surface, self.wo, wi)


def arrive(objects: Objects, path: Path, sampler: Sampler) -> tuple[Path, Vertex]:
    hit = objects.geometry.intersect(path.ray)
    material, surface = objects.shade(hit)
    if path.dispersed is not None:
        wavelength, dispersion = (
            spectrum.wavelength(sampler.pair(WAVELENGTH_AND_TIME)[0]),
            objects.materials.dispersion_of(material),
        )
        surface = replace(surface, ior=surface.ior + dispersion * spectrum.index_change(wavelength))
        first = hit.found & (dispersion != 0) & (path.dispersed == 0)
        throughput = path.throughput * select(first, spectrum.response(wavelength), ONE)
        path = replace(path, throughput=throughput, dispersed=jnp.where(first, 1, path.dispersed))
    frame = Frame.around(hit.shading_normal)
    return path, Vertex(objects, hit, material, surface, frame, frame.to_local(-path.ray.direction))


def scatter(path: Path, vertex: Vertex, sampler: Sampler, u_direction: Pair) -> tuple[Path, Array]:
    """The path after one more bounce, and whether it survives."""
    u_lobe, u_roulette = path.pair(sampler, LOBE)
    chosen = vertex.objects.materials.sample(vertex.material, vertex.surface, vertex.wo, u_lobe, u_direction)
    throughput = path.throughput * chosen.weight.on(vertex.surface)
    survival = lax.stop_gradient(jnp.clip(throughput.max() * (1 / ROULETTE_LEVEL), LEAST_SURVIVAL, 1.0))
    scattered = replace(
        path,
        ray=Ray(vertex.hit.spawn_point(crosses=chosen.direction.z < 0), vertex.frame.to_world(chosen.direction)),
        throughput=throughput * (1 / survival),
        gain=path.gain * chosen.gain,
        pdf=chosen.weight.pdf,
        bounces=path.bounces + 1,
    )
    return scattered, (u_roulette < survival) & (chosen.weight.tinted + chosen.weight.white > 0)


def differentiate(
    step: Callable[[Any, Path], tuple[Path, T, Vec]], colors: Any, recolor: Any, path: Path, tint: Vec
) -> tuple[Path, T, Vec, Vec, Vec]:
    """`step(colors, path)`; then the derivatives along `recolor` of its light and of the path's throughput.

    `tint` is the derivative of the throughput before the step.
    """

    def linear_part(colors: Any, throughput: Vec) -> tuple[tuple[Vec, Vec], tuple[Path, T]]:
        scattered, other, light = step(colors, replace(path, throughput=throughput))
        return (light, scattered.throughput), (scattered, other)

    (light, _), slopes, (scattered, other) = jax.jvp(
        linear_part, (colors, path.throughput), (recolor, tint), has_aux=True
    )
    return scattered, other, light, *slopes
