"""The photon map, and the rule that counts each light path once.

A bounce counts as specular if it is off a smooth surface, or glass or metal that is nearly so. Photons and connections
carry the light that leaves their lights and makes one or more specular bounces. A camera path takes it from them at the
surfaces where it could sample a light. If it then finds that same light through specular bounces of its own, it counts
only the rest, by `light_side_weight`. Its `flags` record where it stands.
"""

import math
from dataclasses import replace

import jax.numpy as jnp
from jax import Array, lax

from jaxrt.bsdfs.bsdf import Lobe
from jaxrt.core.record import record, select
from jaxrt.core.vector import Real
from jaxrt.integrators.hash_grid import HashGrid, Resolution
from jaxrt.integrators.hot_spots import HotSpots
from jaxrt.integrators.vertex import Path, Vertex
from jaxrt.scene.world import World

# The bits of `Path.flags`.
GATHERED = 1
SPECULAR_SINCE = 2  # the bounces since the last gathering were all specular, and there was at least one
DIFFUSED = 4  # some bounce was off a surface that is not nearly specular; photons keep this one too


@record
class PhotonMap:
    """One pass's photons. Their values are interleaved, so that reading one touches little memory."""

    grid: HashGrid
    resolution: Resolution
    arrivals: Array  # four numbers each: the direction that it came from, and its bounces
    flux: Array  # four each, of which the last is its light's solid angle
    places: Array  # three each
    hot_spots: HotSpots | None


def has(path: Path, bit: int) -> Array:
    assert path.flags is not None
    return jnp.asarray(path.flags & bit != 0)


def light_side_weight(bsdf_pdf: Real, solid_angle: Real) -> Array:
    """The power heuristic, as if the light were sampled evenly over `World.solid_angle`."""
    return lax.stop_gradient(jnp.where(solid_angle > 0, 1 / (1 + jnp.square(bsdf_pdf * solid_angle)), 1.0))


def camera_side_weight(world: World, path: Path, vertex: Vertex, light: Array) -> Array:
    """For a light that photons carry, met after specular bounces."""
    if path.anchor is None:
        return jnp.float32(0)
    pdf, distance = path.anchor
    return 1 - light_side_weight(pdf, world.solid_angle(light, distance + vertex.hit.distance, path.ray.direction))


def passes_through(path: Path, vertex: Vertex) -> Array:
    """Whether this is a nearly specular surface, within a chain that photons have covered."""
    return vertex.material.nearly_specular & has(path, GATHERED)


def gathers(world: World, path: Path, vertex: Vertex) -> Array:
    """A global map holds all the bounces after the caustic too, so one diffuse surface's gathering is the last."""
    assert world.photons
    return vertex.scatters & ~passes_through(path, vertex) & ~(world.photons.global_map & has(path, DIFFUSED))


def is_specular(vertex: Vertex, scattered: Path) -> Array:
    return (scattered.pdf == math.inf) & vertex.material.has(Lobe.SPECULAR)


def marked(path: Path, vertex: Vertex, scattered: Path) -> Path:
    """The scattered path, with its flags and its anchor."""
    after_specular = jnp.where(has(path, GATHERED), GATHERED | SPECULAR_SINCE, 0)
    after_other = jnp.where(vertex.material.nearly_specular, GATHERED, GATHERED | DIFFUSED)
    specular = is_specular(vertex, scattered) | passes_through(path, vertex)
    flags = jnp.where(specular, after_specular, after_other) | jnp.where(has(path, DIFFUSED), DIFFUSED, 0)
    anchor = path.anchor and select(
        specular, (path.anchor[0], path.anchor[1] + vertex.hit.distance), (scattered.pdf, 0.0)
    )
    return replace(scattered, flags=flags, anchor=anchor)
