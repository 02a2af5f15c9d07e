"""One step of one camera path: an estimate of the light that takes at most `max_bounces` bounces."""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import select
from jaxrt.core.vector import ZERO, Pair, Ray, Real, Vec
from jaxrt.sampling.sobol import Sampler
from jaxrt.scene.bsdfs import Glass
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.sky import ImageSky
from jaxrt.scene.world import World
from jaxrt.transport import caustics
from jaxrt.transport.caustics import PhotonMap
from jaxrt.transport.vertex import DIRECTION, LIGHT, Path, Vertex, arrive, scatter


def step(world: World, photons: PhotonMap | None, path: Path, sampler: Sampler) -> tuple[Path, Array, Vec]:
    """Follow the ray to its hit. Returns the scattered path, whether it goes on, and the light gathered."""
    ended, sky = jnp.bool_(False), _skylight(world, path)
    if world.objects is None:
        return path, ended, sky * path.throughput * path.gain
    if world.photons and world.photons.sky:
        sky = select(caustics.left_to_photons(path), ZERO, sky)

    path, vertex = arrive(world.objects, path, sampler)
    glow = jnp.where(
        world.objects.materials.emits(vertex.material, vertex.hit.front), _emission_weight(world, path, vertex), 0.0
    )
    radiance = select(vertex.hit.found, vertex.surface.color * glow, sky)
    if not world.objects.materials.kinds:
        return path, ended, radiance * path.throughput * path.gain

    scatters = vertex.scatters & (path.bounces < world.max_bounces)
    u_direction, odds = path.pair(sampler, DIRECTION), 1.0
    if photons and photons.hot_spots:
        u_direction, odds = photons.hot_spots.steer(vertex, u_direction)
    scattered, survives = scatter(replace(path, gain=path.gain * odds), vertex, sampler, u_direction)
    if world.lights:
        direct, light_total = _direct_light(world, world.lights, path, vertex, scatters, path.pair(sampler, LIGHT))
        radiance, scattered = radiance + direct, replace(scattered, light_total=light_total)
    if photons and world.photons:
        radiance = radiance * world.photons.others + caustics.gather(world, photons, path, vertex, sampler)
        scattered = replace(scattered, phase=caustics.next_phase(path, vertex, scattered))
    return scattered, scatters & survives, radiance * path.throughput * path.gain


def _light_share(bsdf_pdf: Real, light_solid_angle: Real) -> Array:
    """The power heuristic's weight for light sampling. BSDF sampling gets the rest."""
    return 1 / (1 + jnp.square(bsdf_pdf * light_solid_angle))


def _bsdf_share(bsdf_pdf: Real, light_solid_angle: Real) -> Array:
    share = _light_share(bsdf_pdf, light_solid_angle)
    return jnp.where(share > 0, 1 - share, 1.0)  # also where 0 × ∞ has made it NaN


def _skylight(world: World, path: Path) -> Vec:
    if world.sky is None:
        return ZERO
    radiance, solid_angle = world.sky.look(path.ray.direction)
    if world.lights and isinstance(world.sky, ImageSky):
        return radiance * _bsdf_share(path.pdf, solid_angle * world.lights.sky_odds(path.light_total))
    return radiance


def _emission_weight(world: World, path: Path, vertex: Vertex) -> Real:
    if world.lights is None or not world.lights.lamps:
        return 1.0
    light, solid_angle = world.lights.identify(path.ray, vertex.hit, path.light_total)
    weight = _bsdf_share(path.pdf, solid_angle)
    if world.photons:
        weight = jnp.where(caustics.left_to_photons(path) & world.photons.carries(light), 0.0, weight)
    return weight


def _direct_light(
    world: World, lights: LightSet, path: Path, vertex: Vertex, scatters: Array, u: Pair
) -> tuple[Vec, Array]:
    origin = vertex.hit.spawn_point()
    choice = lights.sample(origin, u)
    light = choice.sample
    wi = vertex.frame.to_local(light.direction)
    response = vertex.evaluate(wi)
    if any(kind == Glass(rough=True) for kind, _ in vertex.objects.materials.kinds):  # no other is lit from behind
        origin = vertex.hit.spawn_point(crosses=wi.z < 0)
    weight = light.weight * _light_share(response.pdf, light.solid_angle)
    lit = scatters & (response.pdf * weight > 0)
    if world.photons:
        lit &= ~(caustics.passes_through(path, vertex) & world.photons.carries(choice.index))
    geometry = vertex.objects.geometry
    distance = jnp.where(lit, light.distance, 0.0) if geometry.walks else light.distance
    lit &= ~geometry.occluded(Ray(origin, light.direction), distance, choice.shape)
    tinted, white = select(lit, (response.tinted * weight, response.white * weight), (0.0, 0.0))
    return (vertex.surface.color * tinted + white) * choice.color, choice.total
