"""The photon map, and the rule that counts each light path once.

A bounce is sharp if it is off a smooth surface, or off glass or metal that is nearly so. Photons carry
the light that leaves their lights and makes one or more sharp bounces. A camera path gathers them at
the surfaces where it could sample a light, and in return ignores that same light if it should find it
through sharp bounces of its own. Its `phase` records where it stands.
"""

import math
from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select
from jaxrt.core.tables import read
from jaxrt.core.vector import Vec
from jaxrt.geometry.aggregate import Hit
from jaxrt.sampling.lottery import draw
from jaxrt.sampling.sobol import GATHER, Sampler
from jaxrt.sampling.warps import polar_disc
from jaxrt.scene.world import World
from jaxrt.transport.hash_grid import MOMENTS, Chart, HashGrid, Resolution
from jaxrt.transport.hot_spots import HotSpots
from jaxrt.transport.vertex import Path, Vertex

LAYER = 3.0  # in radii: the most that one sheet of a surface rises across a cell

# The bits of `Path.phase`.
GATHERED = 1
SHARP_SINCE = 2  # the bounces since the last gathering were all sharp, and there was at least one
DIFFUSED = 4  # some bounce was off a surface that is not nearly smooth; photons keep this one too


@record
class PhotonMap:
    """One pass's photons. Their values are interleaved, so that reading one touches little memory."""

    grid: HashGrid
    resolution: Resolution
    arrivals: Array  # four numbers each: the direction that it came from, and its bounces
    flux: Array  # three each
    depth: Array | None  # `Chart.depth`, where a shape can have several layers in one cell
    hot_spots: HotSpots | None


def has(path: Path, bit: int) -> Array:
    assert path.phase is not None
    return jnp.asarray(path.phase & bit != 0)


def left_to_photons(path: Path) -> Array:
    """Whether a light that this path's ray meets has been counted by photons, if they carry it."""
    return has(path, SHARP_SINCE)


def passes_through(path: Path, vertex: Vertex) -> Array:
    """Whether this is a nearly smooth surface, within a chain that photons have covered."""
    return vertex.nearly_smooth & has(path, GATHERED)


def next_phase(path: Path, vertex: Vertex, scattered: Path) -> Array:
    after_sharp = jnp.where(has(path, GATHERED), GATHERED | SHARP_SINCE, 0)
    after_other = jnp.where(vertex.nearly_smooth, GATHERED, GATHERED | DIFFUSED)
    sharp = (scattered.pdf == math.inf) | passes_through(path, vertex)
    return jnp.where(sharp, after_sharp, after_other) | jnp.where(has(path, DIFFUSED), DIFFUSED, 0)


def chart_of(world: World, hit: Hit) -> Chart:
    return replace(Chart.of_photon(hit.shape, *_at_rest(world, hit, hit.point)), moment=_moment(world))


def _at_rest(world: World, hit: Hit, point: Vec) -> tuple[Vec, Vec]:
    """A point by the hit and the outward normal, as at time 0: photons ride on a moving surface."""
    back = world.objects and world.objects.geometry.to_rest(hit)
    return (back.place(point), back.turn(hit.outward)) if back else (point, hit.outward)


def _moment(world: World) -> Array | None:
    """A path gathers only the photons from its own part of the exposure."""
    assert world.objects and world.photons
    time, span = world.objects.geometry.time, world.photons.span
    return None if time is None or span is None else draw(MOMENTS, jnp.maximum(time, 0) / span)[0]


def gather(world: World, photons: PhotonMap, path: Path, vertex: Vertex, sampler: Sampler) -> Vec:
    """The caustic's radiance at the vertex, from one photon of one cell at an offset drawn from the kernel."""
    source, hit = world.photons, vertex.hit
    assert source
    u_offset, (u_chart, u_photon) = (sampler.pair(GATHER - 2 * path.bounces - i) for i in range(2))
    radius = photons.resolution.radius(chart_of(world, hit))
    reach, (x, y) = polar_disc(u_offset)
    point = hit.point + (vertex.frame.x * x + vertex.frame.y * y) * (source.kernel(reach) * radius)
    chart, scale = Chart.of_query(hit.shape, *_at_rest(world, hit, point), u_chart)
    chart = replace(chart, moment=_moment(world))
    cell, per_area = photons.resolution.cell(chart)
    photon, weight = photons.grid.draw(cell, u_photon)

    *direction, bounces = (read(photons.arrivals, 4 * photon + i) for i in range(4))
    wi = vertex.frame.to_local(Vec(*direction))
    response = vertex.evaluate(wi)  # zero for a photon on the other side of an opaque sheet
    # A global map holds all the bounces after the caustic too, so one diffuse surface's gathering is the last.
    gathers = ~passes_through(path, vertex) & ~(source.global_map & has(path, DIFFUSED))
    counts = vertex.scatters & gathers & (path.bounces + bounces < world.max_bounces) & (response.pdf * weight > 0)
    if hit.smoothed:
        counts &= Vec(*direction).dot(hit.normal) * wi.z > 0
    if photons.depth is not None:
        counts &= abs(read(photons.depth, photon) - chart.depth) < LAYER * radius
    density = weight * scale * per_area / abs(Vec(*direction).dot(hit.normal))
    tinted, white = select(counts, (response.tinted * density, response.white * density), (0.0, 0.0))
    return (vertex.surface.color * tinted + white) * Vec(*(read(photons.flux, 3 * photon + i) for i in range(3)))
