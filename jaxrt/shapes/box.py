"""Boxes."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.outline import Outline
from jaxrt.core.record import record, select
from jaxrt.core.vector import ZERO, Frame, Pair, Ray, Vec
from jaxrt.parameters import Rows
from jaxrt.shapes.shape import MISS, Bounds, Patch, Shape, first_ahead


@record
class Box(Shape, kind="box"):
    curved, convex = False, True

    center: Vec
    axes: Frame
    half_size: Vec

    @classmethod
    def build(cls, rows: Rows) -> "Box":
        return cls(rows.position("center"), Frame.turned(rows.vector("rotate")), rows.vector("size") * 0.5)

    @classmethod
    def bounds(cls, rows: Rows) -> Bounds:
        box = cls.build(rows)
        return Bounds.of_box(box.center, box.axes, box.half_size)

    @classmethod
    def outlines(cls, rows: Rows) -> list[Outline]:
        box = cls.build(rows)
        x, y, z = box.axes.x * box.half_size.x, box.axes.y * box.half_size.y, box.axes.z * box.half_size.z
        faces = (x, y, z), (y, z, x), (z, x, y), (y, x, -z), (z, y, -x), (x, z, -y)
        return [
            Outline(box.center + out, Frame(u, v, ZERO), round=0.0, tight=1.0, one_sided=1.0) for u, v, out in faces
        ]

    def intersect(self, ray: Ray) -> Array:
        """The slab test, along the box's own axes."""
        inverse_direction = self.axes.to_local(ray.direction).reciprocal()
        to_center = self.axes.to_local(self.center - ray.origin)
        a, b = (to_center - self.half_size) * inverse_direction, (to_center + self.half_size) * inverse_direction
        enter = Vec(jnp.minimum(a.x, b.x), jnp.minimum(a.y, b.y), jnp.minimum(a.z, b.z)).max()
        leave = Vec(jnp.maximum(a.x, b.x), jnp.maximum(a.y, b.y), jnp.maximum(a.z, b.z)).min()
        return jnp.where(enter <= leave, first_ahead(enter, leave), MISS)

    def _face(self, point: Vec) -> tuple[Vec, Array, Array, Array]:
        """The local point, its height above the nearest face, and whether that faces along x or y."""
        local = self.axes.to_local(point - self.center)
        heights = abs(local) - self.half_size
        height = heights.max()
        return local, height, height == heights.x, height == heights.y

    def patch(self, point: Vec) -> Patch:
        local, height, on_x, on_y = self._face(point)
        axis, side = select(on_x, (self.axes.x, local.x), select(on_y, (self.axes.y, local.y), (self.axes.z, local.z)))
        return Patch(axis * jnp.where(side < 0, -1.0, 1.0), height, abs(local).sum())

    def uv(self, point: Vec) -> Pair:
        local, _, on_x, on_y = self._face(point)
        unit = local * self.half_size.reciprocal() * 0.5 + 0.5
        return jnp.where(on_x, unit.z, unit.x), jnp.where(on_y & ~on_x, unit.z, unit.y)
