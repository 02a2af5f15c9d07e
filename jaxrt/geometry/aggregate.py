"""All of a scene's shapes: what a ray hits first, and whether anything blocks it."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record
from jaxrt.core.tables import Catalog, Index, row
from jaxrt.core.vector import Ray, Real, Vec
from jaxrt.geometry.shapes import MISS, Shape

ROUNDING = 2.0**-21  # a few float32 roundings, relative to the largest number involved
TIE = 2.0**-18  # surfaces whose distances differ by less than this fraction count as coincident


@record
class Hit:
    found: Array
    shape: Array
    distance: Array
    point: Vec
    normal: Vec  # turned toward the ray
    front: Array  # whether the ray met the front, or outside
    clearance: Array  # how far off the surface a ray must start for rounding not to put it back

    @property
    def outward(self) -> Vec:
        return self.normal * jnp.where(self.front, 1.0, -1.0)

    def spawn_point(self, crosses: Array | bool = False) -> Vec:
        """Where a ray may leave from, on the side it arrived from or across the surface."""
        return self.point + self.normal * jnp.where(crosses, -self.clearance, self.clearance)


@record
class Aggregate:
    shapes: Catalog[Shape]
    handicap: Array  # each shape's factor on distance, within TIE of 1: it settles coincident surfaces

    def intersect(self, ray: Ray) -> Hit:
        def nearer(best: tuple[Array, Array], ray: Ray, shape: Shape, index: Index) -> tuple[Array, Array]:
            distance = shape.intersect(ray) * row(self.handicap, index)
            return jnp.minimum(distance, best[0]), jnp.where(distance < best[0], index, best[1])

        distance, index = self.shapes.fold(nearer, (jnp.float32(MISS), jnp.int32(0)), ray)
        found = distance < MISS
        # Stopping just short keeps a hit in a corner clear of the other wall. The point is then
        # projected onto the surface, which sheds the error that a long ray has gathered.
        near = ray.at(jnp.where(found, distance * (1 - 2 * TIE), 0.0))
        patch = self.shapes.dispatch(index, lambda shape: shape.patch(near))
        front = patch.normal.dot(ray.direction) < 0
        return Hit(
            found=found,
            shape=index,
            distance=distance,
            point=near - patch.normal * patch.height,
            normal=patch.normal * jnp.where(front, 1.0, -1.0),
            front=front,
            clearance=ROUNDING * (abs(near).sum() + patch.magnitude),
        )

    def occluded(self, ray: Ray, distance: Real, lamp: Index) -> Array:
        """Whether anything but the shape `lamp` lies on the ray within `distance`."""

        def nearest(best: Array, query: tuple[Ray, Index], shape: Shape, index: Index) -> Array:
            if isinstance(lamp, int) and isinstance(index, int):
                return best if lamp == index else jnp.minimum(best, shape.intersect(query[0]))
            return jnp.minimum(best, jnp.where(query[1] == index, MISS, shape.intersect(query[0])))

        return self.shapes.fold(nearest, jnp.float32(MISS), (ray, lamp)) < distance * (1 - 16 * TIE)
