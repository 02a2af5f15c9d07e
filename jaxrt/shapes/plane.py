"""Infinite planes."""

from dataclasses import replace
from typing import Self

import jax.numpy as jnp
from jax import Array

from jaxrt.core.arrays import choose
from jaxrt.core.motion import Pose
from jaxrt.core.record import record
from jaxrt.core.vector import ZERO, Pair, Ray, Vec
from jaxrt.parameters import Rows
from jaxrt.shapes.shape import MISS, Patch, Shape


@record
class Plane(Shape, kind="plane"):
    """The points where normal · p = offset. Texture coordinates are linear: u = u_axis · p - u_offset."""

    bounded = closed = curved = False
    convex = True

    normal: Vec
    offset: Array
    u_axis: Vec
    u_offset: Array
    v_axis: Vec
    v_offset: Array

    @classmethod
    def build(cls, rows: Rows) -> "Plane":
        point, normal = rows.position("point"), rows.vector("normal").normalized()
        v = normal.cross(choose(abs(normal.x) < 0.9, Vec(1.0, 0.0, 0.0), Vec(0.0, 0.0, -1.0))).normalized()
        u = v.cross(normal)
        return cls(normal, normal.dot(point), u, u.dot(point), v, v.dot(point))

    @classmethod
    def pivot(cls, rows: Rows) -> Vec:
        return rows.position("point")

    def moved(self, pose: Pose) -> Self:
        normal, u, v, origin = *map(pose.turn, (self.normal, self.u_axis, self.v_axis)), pose.place(ZERO)
        offsets = {
            "offset": self.offset + normal.dot(origin),
            "u_offset": self.u_offset + u.dot(origin),
            "v_offset": self.v_offset + v.dot(origin),
        }
        return replace(self, normal=normal, u_axis=u, v_axis=v, **offsets)

    def crossing(self, ray: Ray) -> Array:
        return (self.offset - self.normal.dot(ray.origin)) / self.normal.dot(ray.direction)

    def intersect(self, ray: Ray) -> Array:
        distance = self.crossing(ray)
        return jnp.where(distance > 0, distance, MISS)

    def patch(self, point: Vec) -> Patch:
        return Patch(self.normal, self.normal.dot(point) - self.offset, abs(self.offset))

    def uv(self, point: Vec) -> Pair:
        return self.u_axis.dot(point) - self.u_offset, self.v_axis.dot(point) - self.v_offset
