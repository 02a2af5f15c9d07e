"""One step of one path: an unbiased estimate of the light that takes at most `max_bounces` bounces."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrt.core.record import record, select
from jaxrt.core.vector import ONE, ZERO, Frame, Pair, Ray, Real, Vec
from jaxrt.geometry.aggregate import Hit
from jaxrt.sampling.sobol import Sampler
from jaxrt.scene.bsdfs import Glass, Surface
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.world import Colors, Objects, World

# Roulette starts once a path carries less than this, and keeps survivors at this level.
ROULETTE_LEVEL = 0.3
LEAST_SURVIVAL = 0.05  # even off black, whose colour still has a derivative

CAMERA_PAIRS, PAIRS_PER_BOUNCE = 2, 3


@record
class Path:
    ray: Ray
    throughput: Vec  # what surfaces have let through
    gain: Real  # the camera's weight and refraction's squeeze, which roulette must not mistake for loss
    pdf: Real  # of the ray's direction; infinite where light sampling could not have found it
    light_total: Real  # `LightChoice.total` at the ray's origin
    bounces: Array | int

    @staticmethod
    def start(ray: Ray, weight: Real) -> "Path":
        return Path(ray, ONE, weight, math.inf, 1.0, 0)


def step(world: World, path: Path, sampler: Sampler) -> tuple[Path, Array, Vec]:
    """Follow the ray to its hit. Returns the scattered path, whether it goes on, and the light gathered."""
    objects, ended = world.objects, jnp.bool_(False)
    sky = world.sky.radiance(path.ray.direction) if world.sky else ZERO
    if objects is None:
        return path, ended, sky * path.gain

    hit = objects.geometry.intersect(path.ray)
    material, surface = objects.shade(hit)
    glow = jnp.where(objects.materials.emits(material, hit.front), _emission_weight(world.lights, path, hit), 0.0)
    radiance = select(hit.found, surface.color * glow, sky)
    if not objects.materials.kinds:
        return path, ended, radiance * path.gain

    frame = Frame.around(hit.normal)
    vertex = _Vertex(hit, material, surface, frame, frame.to_local(-path.ray.direction))
    scatters = hit.found & objects.materials.scatters(material) & (path.bounces < world.max_bounces)
    u_light, u_scatter, (u_lobe, u_roulette) = (
        sampler.pair(CAMERA_PAIRS + PAIRS_PER_BOUNCE * path.bounces + i) for i in range(PAIRS_PER_BOUNCE)
    )
    if world.lights:
        direct, light_total = _direct_light(objects, world.lights, vertex, scatters, u_light)
        radiance, path = radiance + direct, dataclasses.replace(path, light_total=light_total)
    scattered, survives = _scatter(objects, path, vertex, u_lobe, u_scatter, u_roulette)
    return scattered, scatters & survives, radiance * path.throughput * path.gain


def recolored_step(
    world: World, recolor: Colors, path: Path, tint: Vec, sampler: Sampler
) -> tuple[Path, Array, Vec, Vec]:
    """`step`, but with the derivative of the light along `recolor`. `tint`, in and out, is the throughput's."""

    def linear_part(colors: Colors, throughput: Vec) -> tuple[tuple[Vec, Vec], tuple[Path, Array]]:
        scattered, goes_on, radiance = step(
            world.with_colors(colors), dataclasses.replace(path, throughput=throughput), sampler
        )
        return (radiance, scattered.throughput), (scattered, goes_on)

    _, (radiance, tint), (scattered, goes_on) = jax.jvp(
        linear_part, (world.colors, path.throughput), (recolor, tint), has_aux=True
    )
    return scattered, goes_on, radiance, tint


@record
class _Vertex:
    hit: Hit
    material: Array
    surface: Surface
    frame: Frame
    wo: Vec


def _light_share(bsdf_pdf: Real, light_solid_angle: Real) -> Array:
    """The power heuristic's weight for light sampling. BSDF sampling gets the rest."""
    return 1 / (1 + jnp.square(bsdf_pdf * light_solid_angle))


def _emission_weight(lights: LightSet | None, path: Path, hit: Hit) -> Real:
    if lights is None or not lights.lamps:
        return 1.0
    share = _light_share(path.pdf, lights.solid_angle(hit.shape, path.ray, hit.distance, path.light_total))
    return jnp.where(share > 0, 1 - share, 1.0)  # also where 0 × ∞ has made it NaN


def _direct_light(objects: Objects, lights: LightSet, vertex: _Vertex, scatters: Array, u: Pair) -> tuple[Vec, Array]:
    origin = vertex.hit.spawn_point()
    choice = lights.sample(origin, u)
    light = choice.sample
    wi = vertex.frame.to_local(light.direction)
    response = objects.materials.evaluate(vertex.material, vertex.surface, vertex.wo, wi)
    if any(kind == Glass(rough=True) for kind, _ in objects.materials.kinds):  # no other is lit from behind
        origin = vertex.hit.spawn_point(crosses=wi.z < 0)
    blocked = objects.geometry.occluded(Ray(origin, light.direction), light.distance, choice.shape)
    weight = light.weight * _light_share(response.pdf, light.solid_angle)
    lit = scatters & ~blocked & (response.pdf * weight > 0)
    tinted, white = select(lit, (response.tinted * weight, response.white * weight), (0.0, 0.0))
    return (vertex.surface.color * tinted + white) * choice.color, choice.total


def _scatter(
    objects: Objects, path: Path, vertex: _Vertex, u_lobe: Array, u: Pair, u_roulette: Array
) -> tuple[Path, Array]:
    scatter = objects.materials.sample(vertex.material, vertex.surface, vertex.wo, u_lobe, u)
    throughput = path.throughput * scatter.weight.on(vertex.surface)
    survival = lax.stop_gradient(jnp.clip(throughput.max() * (1 / ROULETTE_LEVEL), LEAST_SURVIVAL, 1.0))
    survives = (u_roulette < survival) & (scatter.weight.tinted + scatter.weight.white > 0)
    ray = Ray(vertex.hit.spawn_point(crosses=scatter.direction.z < 0), vertex.frame.to_world(scatter.direction))
    gain = path.gain * scatter.gain
    return Path(
        ray, throughput * (1 / survival), gain, scatter.weight.pdf, path.light_total, path.bounces + 1
    ), survives
