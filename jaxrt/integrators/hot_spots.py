"""Steers some bounces toward the brightest places: the foci of caustics, and a wall beside a bulb.

Each lights the room like a lamp that no shadow ray aims at, so the few paths that find it by
chance are fireflies. Steering warps the two numbers that choose a direction, and weights the path by
that warp's density. It adds no bias, and needs no ray or BSDF evaluation of its own.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrt.bsdfs.bsdf import Lobe
from jaxrt.core.record import record, select
from jaxrt.core.tables import length, row
from jaxrt.core.vector import Pair, Real, Vec
from jaxrt.integrators.vertex import Vertex
from jaxrt.sampling.warps import square_of_disc
from jaxrt.scene.world import Glow

STEERED = 0.1  # the most of a surface's bounces
# The sides of the parts of the unit square that aim at a spot, from its rim to its very core: about 7°, 3° and 1°.
WINDOWS = 1 / 16, 1 / 40, 1 / 100
GLOW_WINDOWS = 1.1, 2.8  # in heights of the bulb: discs that get a third and two thirds of the light on that side
GRAZING = 0.01  # a surface gets no light from a spot in its own plane


@record
class HotSpots:
    center: Vec
    chance: Array

    @staticmethod
    def find(count: int, points: Vec, heat: Array, distance: Array) -> "HotSpots":
        """From photons whose `heat` is their flux times the irradiance around them.

        That is their share of the fireflies' variance. `distance` is that from the camera.
        """
        centers, shares, total = [], [], jnp.maximum(heat.sum(), 1e-30)
        for _ in range(count):
            offset = points - (center := row(points, heat.argmax()))
            near = offset.dot(offset) < (WINDOWS[0] / 2 * distance) ** 2
            centers.append(center)
            shares.append(jnp.where(near, heat, 0.0).sum() / total)
            heat = jnp.where(near, 0.0, heat)
        return HotSpots(jax.tree.map(lambda *parts: jnp.stack(parts), *centers), STEERED * jnp.stack(shares))


def steer(spots: HotSpots | None, glow: Glow | None, vertex: Vertex, u: Pair) -> tuple[Pair, Real]:
    """The numbers to use in place of `u`, and the path's weight for it."""
    matte, windows, targets = vertex.material.has(Lobe.DIFFUSE), [], []
    for spot in (row(spots, i) for i in range(length(spots))) if spots else ():
        targets.append((spot.center, spot.chance, WINDOWS))
    if glow:
        size = glow.height / (glow.center - vertex.hit.point).length()
        targets.append((glow.center, glow.chance, [jnp.clip(size * k, WINDOWS[-1], 1.0) for k in GLOW_WINDOWS]))
    for center, chance, sides in targets:
        way = vertex.frame.to_local(center - vertex.hit.point).normalized()
        chance, middle = jnp.where(matte & (way.z > GRAZING), chance / len(sides), 0.0), square_of_disc(way.x, way.y)
        windows += [(chance, tuple(jnp.clip(x - side / 2, 0.0, 1 - side) for x in middle), side) for side in sides]

    # u[0] is cut into a strip for each window and one for the whole square, which keeps its strata.
    steered = sum(chance for chance, *_ in windows)
    strip, edge = (steered, 1 - steered, (0.0, 0.0), 1.0), 0.0
    for chance, corner, side in windows:
        strip = select((edge <= u[0]) & (u[0] < edge + chance), (edge, chance, corner, side), strip)
        edge += chance
    start, width, (x, y), side = strip
    x, y = x + side * jnp.clip((u[0] - start) / width, 0.0, 1 - 2.0**-24), y + side * u[1]

    density = 1 - steered
    for chance, (left, top), side in windows:
        within = (left <= x) & (x <= left + side) & (top <= y) & (y <= top + side)
        density += jnp.where(within, chance * side**-2, 0.0)
    return (x, y), 1 / density
