"""Triangle meshes. Each file is held once, about its own centre; an instance places it in the world."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrt.core.motion import Pose
from jaxrt.core.record import record, select
from jaxrt.core.tables import Shared, read
from jaxrt.core.vector import Frame, Pair, Ray, Vec, rsqrt
from jaxrt.geometry.bvh import Bvh, Nearest
from jaxrt.geometry.shapes import MISS, ROUNDING

LEAF = 8  # triangles in each


@record
class Triangles(Shared):
    """All of a scene's meshes. A face's number is LEAF × its leaf + its place there.

    The arrays are flat, since a reshape inside the kernel would cost divisions at every lookup.
    """

    bvh: Bvh
    corners: Array  # (leaves, axis, corner, LEAF)
    normals: Array | None  # (faces, corner, 3)
    uvs: Array | None  # (faces, corner, 2)
    colors: Array | None  # (faces, corner, 3)
    images: Array | None  # each face's row in the texture atlas

    def corners_of(self, face: Array) -> list[Vec]:
        first = (face & -LEAF) * 9 + (face & LEAF - 1)
        return [
            Vec(*(read(self.corners, first + (3 * axis + corner) * LEAF) for axis in range(3))) for corner in range(3)
        ]


@record
class Facet:
    """A place on a triangle."""

    face: Array
    weights: Vec  # of its corners

    def blend(self, table: Array, size: int) -> list[Array]:
        first = self.face * (3 * size)
        return [self.weights.dot(Vec(*(read(table, first + (c * size + i)) for c in range(3)))) for i in range(size)]


@record
class MeshPatch:
    facet: Facet
    point: Vec
    normal: Vec  # out of the front
    shading: Vec | None
    magnitude: Array  # of the numbers behind `point`, which sets its rounding error


@record
class Instance:
    center: Vec
    axes: Frame
    scale: Vec
    inverse_scale: Vec
    half_size: Vec  # before scaling
    root: Array
    triangles: Triangles

    def moved(self, pose: Pose) -> "Instance":
        return pose.body(self)

    def search(self, ray: Ray, limit: Array, any_hit: bool) -> Nearest:
        """A face that the ray hits within `limit`; or the limit itself."""
        local = Ray(*(self.axes.to_local(v) * self.inverse_scale for v in (ray.origin - self.center, ray.direction)))
        sheared = _Sheared.of(local)

        def visit(leaf: Array, _: Array, best: Nearest) -> Nearest:
            # Positive floats order as their bits do, so one minimum finds both the distance and the place.
            distances = lax.bitcast_convert_type(sheared.distances(self.triangles.corners, leaf), jnp.int32)
            least = (distances & -LEAF | lax.iota(jnp.int32, LEAF)).min()
            return best.or_nearer(
                Nearest(lax.bitcast_convert_type(least & -LEAF, jnp.float32), leaf * LEAF + (least & LEAF - 1))
            )

        start, bounds = Nearest(limit, jnp.int32(0)), (-self.half_size, self.half_size)
        return self.triangles.bvh.search(self.root, bounds, local, start, visit, any_hit)

    def triangle(self, face: Array) -> tuple[Vec, Vec, Vec]:
        """A corner and the edges from it: scaled, but still about the centre and along the mesh's own axes."""
        a, b, c = self.triangles.corners_of(face)
        return a * self.scale, (b - a) * self.scale, (c - a) * self.scale

    def patch(self, point: Vec, face: Array) -> MeshPatch:
        """The face, seen from a point that is very nearly on it."""
        corner, u, v = self.triangle(face)
        size = jnp.maximum(abs(u).sum(), abs(v).sum())
        unit = 1 / size  # or the fourth power of a length would leave float32
        a, b, offset = u * unit, v * unit, (self.axes.to_local(point - self.center) - corner) * unit
        across = a.cross(b)
        inverse = rsqrt(jnp.maximum(across.dot(across), 1e-30))
        normal, magnitude = across * inverse, abs(corner).sum() + size
        # Staying a little inside the edges keeps a ray that leaves a crease on the right side of the next face.
        margin = (4 * ROUNDING) * (abs(point).sum() + magnitude) * unit * inverse
        second, third = offset.cross(b).dot(normal) * inverse, a.cross(offset).dot(normal) * inverse
        floors = Vec(abs(a - b).sum(), abs(b).sum(), abs(a).sum()) * margin
        weights = jax.tree.map(
            lambda weight, floor: jnp.maximum(weight, jnp.minimum(floor, 0.2)),
            Vec(1 - second - third, second, third),
            floors,
        )
        facet = Facet(face, weights * (1 / weights.sum()))
        shading = None
        if self.triangles.normals is not None:
            blended = Vec(*facet.blend(self.triangles.normals, 3)) * self.inverse_scale * self.scale.min()
            shading = self.axes.to_world(select(blended.dot(blended) > 1e-30, blended.normalized(), normal))
        place = self.center + self.axes.to_world(corner + u * facet.weights.y + v * facet.weights.z)
        return MeshPatch(facet, place, self.axes.to_world(normal), shading, magnitude)


@record
class _Sheared:
    """A ray, as the shear that turns it into the z axis (Woop et al., 2013).

    Neighbours then test their shared edge with the very same numbers, so no ray slips between them.
    """

    axis: Array  # the one along which the ray mostly runs; it plays z
    origin: Vec
    slope: Pair
    slowness: Array

    @staticmethod
    def of(ray: Ray) -> "_Sheared":
        size = abs(ray.direction)
        on_x, on_y = size.max() == size.x, size.max() == size.y
        origin, direction = (
            select(on_x, Vec(v.y, v.z, v.x), select(on_y, Vec(v.z, v.x, v.y), v)) for v in (ray.origin, ray.direction)
        )
        axis, slowness = jnp.where(on_x, 0, jnp.where(on_y, 1, 2)), jnp.reciprocal(direction.z)
        return _Sheared(jnp.int32(axis), origin, (direction.x * slowness, direction.y * slowness), slowness)

    def distances(self, corners: Array, leaf: Array) -> Array:
        """To each triangle of the leaf, or MISS."""

        def along(axis: Array, corner: int) -> Array:
            start = (leaf * 9 + axis * 3) * LEAF
            return lax.dynamic_slice(corners, [start], [3 * LEAF], allow_negative_indices=False)[corner * LEAF :][:LEAF]

        after, before = jnp.where(self.axis == 2, 0, self.axis + 1), jnp.where(self.axis == 0, 2, self.axis - 1)
        z = [along(self.axis, i) - self.origin.z for i in range(3)]
        x = [along(after, i) - self.origin.x - self.slope[0] * z[i] for i in range(3)]
        y = [along(before, i) - self.origin.y - self.slope[1] * z[i] for i in range(3)]
        # Products are compared, not subtracted: a fused multiply-add would round the two sides of an edge unalike.
        (a, b), (c, d), (e, f) = ((x[i] * y[j], y[i] * x[j]) for i, j in ((2, 1), (0, 2), (1, 0)))
        inside = (a >= b) & (c >= d) & (e >= f) | (a <= b) & (c <= d) & (e <= f)
        weights = Vec(a - b, c - d, e - f)
        distance = weights.dot(Vec(*z)) * self.slowness / weights.sum()
        return jnp.where(inside & (distance > 0), distance, MISS)
