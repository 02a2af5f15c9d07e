"""The kinds of shape. Each method is written for one ray and one shape."""

import math
from dataclasses import replace
from typing import Protocol

import jax.numpy as jnp
from jax import Array

from jaxrt.core.motion import Pose
from jaxrt.core.record import record, select
from jaxrt.core.trig import turns
from jaxrt.core.vector import ZERO, Frame, Pair, Ray, Real, Vec, rsqrt

MISS = math.inf
ROUNDING = 2.0**-21  # a few float32 roundings, relative to the largest number involved


@record
class Patch:
    """A surface, seen from a point that is very nearly on it."""

    normal: Vec  # out of the front
    height: Array  # of the point above the surface
    magnitude: Real  # of the shape's own numbers, which sets their rounding error


class Shape(Protocol):
    def intersect(self, ray: Ray) -> Array:
        """The distance to the first crossing ahead, or MISS."""
        ...

    def patch(self, point: Vec) -> Patch: ...

    def uv(self, point: Vec) -> Pair: ...

    def moved(self, pose: Pose) -> "Shape": ...


@record
class Sphere:
    center: Vec
    radius: Array

    def moved(self, pose: Pose) -> "Sphere":
        return Sphere(self.center + pose.offset, self.radius)

    def intersect(self, ray: Ray) -> Array:
        to_center = self.center - ray.origin
        along = to_center.dot(ray.direction)
        across = to_center - ray.direction * along  # the textbook quadratic would cancel for far spheres
        half_chord = jnp.sqrt(self.radius * self.radius - across.dot(across))  # NaN fails every test below
        return _first_ahead(along - half_chord, along + half_chord)

    def patch(self, point: Vec) -> Patch:
        outward = point - self.center
        square = outward.dot(outward)
        inverse = rsqrt(square)
        return Patch(outward * inverse, square * inverse - self.radius, self.radius)

    def uv(self, point: Vec) -> Pair:
        n = self.patch(point).normal
        return turns(n.x, n.z) + 0.5, 2 * turns(n.y, jnp.sqrt(n.x * n.x + n.z * n.z)) + 0.5


@record
class Plane:
    """The points where normal · p = offset. Texture coordinates are linear: u = u_axis · p - u_offset."""

    normal: Vec
    offset: Array
    u_axis: Vec
    u_offset: Array
    v_axis: Vec
    v_offset: Array

    def moved(self, pose: Pose) -> "Plane":
        normal, u, v, origin = *map(pose.turn, (self.normal, self.u_axis, self.v_axis)), pose.place(ZERO)
        offsets = {
            "offset": self.offset + normal.dot(origin),
            "u_offset": self.u_offset + u.dot(origin),
            "v_offset": self.v_offset + v.dot(origin),
        }
        return replace(self, normal=normal, u_axis=u, v_axis=v, **offsets)

    def _crossing(self, ray: Ray) -> Array:
        return (self.offset - self.normal.dot(ray.origin)) / self.normal.dot(ray.direction)

    def intersect(self, ray: Ray) -> Array:
        distance = self._crossing(ray)
        return jnp.where(distance > 0, distance, MISS)

    def patch(self, point: Vec) -> Patch:
        return Patch(self.normal, self.normal.dot(point) - self.offset, abs(self.offset))

    def uv(self, point: Vec) -> Pair:
        return self.u_axis.dot(point) - self.u_offset, self.v_axis.dot(point) - self.v_offset


@record
class Quad(Plane):
    """The part of a plane where u and v lie between 0 and 1."""

    reach: Array  # a half, plus enough for rounding to open no crack between neighbours

    def intersect(self, ray: Ray) -> Array:
        distance = self._crossing(ray)
        point = ray.at(distance)
        u, v = self.u_axis.dot(point) - (self.u_offset + 0.5), self.v_axis.dot(point) - (self.v_offset + 0.5)
        return jnp.where((distance > 0) & (jnp.maximum(abs(u), abs(v)) <= self.reach), distance, MISS)


@record
class Box:
    center: Vec
    axes: Frame
    half_size: Vec

    def moved(self, pose: Pose) -> "Box":
        return pose.body(self)

    def intersect(self, ray: Ray) -> Array:
        slowness = self.axes.to_local(ray.direction).reciprocal()
        to_center = self.axes.to_local(self.center - ray.origin)
        a, b = (to_center - self.half_size) * slowness, (to_center + self.half_size) * slowness
        enter = Vec(jnp.minimum(a.x, b.x), jnp.minimum(a.y, b.y), jnp.minimum(a.z, b.z)).max()
        leave = Vec(jnp.maximum(a.x, b.x), jnp.maximum(a.y, b.y), jnp.maximum(a.z, b.z)).min()
        return jnp.where(enter <= leave, _first_ahead(enter, leave), MISS)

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


def _first_ahead(enter: Array, leave: Array) -> Array:
    return jnp.where(enter > 0, enter, jnp.where(leave > 0, leave, MISS))
