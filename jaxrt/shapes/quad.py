"""Parallelograms."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.arrays import xp
from jaxrt.core.outline import Outline
from jaxrt.core.record import record
from jaxrt.core.vector import ZERO, Frame, Ray, Vec
from jaxrt.parameters import Rows
from jaxrt.shapes.plane import Plane
from jaxrt.shapes.shape import MISS, ROUNDING, Bounds


@record
class Quad(Plane, kind="quad"):
    """The part of a plane where u and v lie between 0 and 1."""

    cost, bounded = 1.3, True

    half_width: Array  # in u and v: a half, plus enough for rounding to open no crack between neighbours

    @classmethod
    def build(cls, rows: Rows) -> "Quad":
        corner, edge_u, edge_v = rows.position("corner"), rows.vector("edge_u"), rows.vector("edge_v")
        across = edge_u.cross(edge_v)
        normal, per_area = across.normalized(), 1 / across.length()
        u, v = edge_v.cross(normal) * per_area, normal.cross(edge_u) * per_area
        farthest = abs(corner) + abs(edge_u) + abs(edge_v)
        half_width = 0.5 + ROUNDING * xp.maximum(abs(u).dot(farthest), abs(v).dot(farthest))
        return cls(normal, normal.dot(corner), u, u.dot(corner), v, v.dot(corner), half_width)

    @classmethod
    def bounds(cls, rows: Rows) -> Bounds:
        u, v = rows.vector("edge_u"), rows.vector("edge_v")
        radius = xp.maximum((u + v).length(), (u - v).length()) / 2
        return Bounds(
            cls.pivot(rows), (abs(u) + abs(v)) * 0.5, radius, u.length() * v.length(), u.cross(v).normalized()
        )

    @classmethod
    def pivot(cls, rows: Rows) -> Vec:
        return rows.position("corner") + (rows.vector("edge_u") + rows.vector("edge_v")) * 0.5

    @classmethod
    def outlines(cls, rows: Rows) -> list[Outline]:
        axes = Frame(rows.vector("edge_u") * 0.5, rows.vector("edge_v") * 0.5, ZERO)
        return [Outline(cls.pivot(rows), axes, round=0.0, tight=1.0)]

    def intersect(self, ray: Ray) -> Array:
        distance = self.crossing(ray)
        point = ray.at(distance)
        u, v = self.u_axis.dot(point) - (self.u_offset + 0.5), self.v_axis.dot(point) - (self.v_offset + 0.5)
        return jnp.where((distance > 0) & (jnp.maximum(abs(u), abs(v)) <= self.half_width), distance, MISS)
