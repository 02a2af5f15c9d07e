"""Spheres."""

import math

import jax.numpy as jnp
from jax import Array

from jaxrt.core.motion import Pose
from jaxrt.core.record import record
from jaxrt.core.trig import turns
from jaxrt.core.vector import ONE, Pair, Ray, Vec, rsqrt
from jaxrt.parameters import Rows
from jaxrt.shapes.shape import Bounds, Patch, Shape, first_ahead


@record
class Sphere(Shape, kind="sphere"):
    cost, is_round, convex = 1.0, True, True

    center: Vec
    radius: Array

    @classmethod
    def build(cls, rows: Rows) -> "Sphere":
        return cls(rows.position("center"), rows["radius"])

    @classmethod
    def bounds(cls, rows: Rows) -> Bounds:
        radius = rows["radius"]
        return Bounds(rows.position("center"), ONE * radius, radius, math.pi * radius**2)

    def moved(self, pose: Pose) -> "Sphere":
        return Sphere(self.center + pose.offset, self.radius)

    def intersect(self, ray: Ray) -> Array:
        to_center = self.center - ray.origin
        along = to_center.dot(ray.direction)
        across = to_center - ray.direction * along  # the textbook quadratic would cancel for far spheres
        half_chord = jnp.sqrt(self.radius * self.radius - across.dot(across))  # NaN fails every test below
        return first_ahead(along - half_chord, along + half_chord)

    def patch(self, point: Vec) -> Patch:
        outward = point - self.center
        square = outward.dot(outward)
        inverse = rsqrt(square)
        return Patch(outward * inverse, square * inverse - self.radius, self.radius)

    def uv(self, point: Vec) -> Pair:
        n = self.patch(point).normal
        return turns(n.x, n.z) + 0.5, 2 * turns(n.y, jnp.sqrt(n.x * n.x + n.z * n.z)) + 0.5
