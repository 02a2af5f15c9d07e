"""A glowing mesh, sampled by area."""

import math
from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jaxrt.core.motion import Pose
from jaxrt.core.record import record
from jaxrt.core.tables import Shared, read
from jaxrt.core.vector import Pair, Ray, Real, Vec, rsqrt
from jaxrt.geometry.aggregate import Hit
from jaxrt.geometry.mesh import Instance
from jaxrt.geometry.shapes import ROUNDING
from jaxrt.sampling.lottery import draw
from jaxrt.sampling.warps import choose
from jaxrt.scene.lights import LightSample, Outline, toward
from jaxrt.scene.target import Emission, Target


@record
class FaceTickets(Shared):
    """A lottery for each glowing mesh, end to end. Every face holds at least one ticket."""

    face: Array
    rank: Array  # among that face's tickets
    held: Array  # by that face


@record
class MeshLight:
    mesh: Instance
    area: Array  # only roughly, if the scale differs between axes
    two_sided: Array
    first_ticket: Array
    ticket_count: Array
    tickets: FaceTickets

    def moved(self, pose: Pose) -> "MeshLight":
        return replace(self, mesh=self.mesh.moved(pose))

    def reach(self, point: Vec) -> Real:
        outline = self.outline()
        offset = point - outline.center
        return outline.strength / (offset.dot(offset) + outline.spread)

    def outline(self) -> Outline:
        half = self.mesh.half_size * self.mesh.scale
        return Outline(self.mesh.center, half.dot(half) / 3, self.area * (1 + self.two_sided) / 4)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        place, normal, size, area = self._place(u)
        facing = jnp.where((point - place).dot(normal) > 0, 1.0, -1.0)
        # A mesh can shadow itself, so shadow rays do not skip it: they end just off its surface.
        direction, distance = toward(place + normal * (facing * 2 * ROUNDING * (abs(place).sum() + size)), point)
        spread = abs(direction.dot(normal)) / (distance * distance)
        weight = jnp.where(facing + 2 * self.two_sided > 0, area * spread, 0.0)
        return LightSample(direction, distance, weight, self.area * spread)

    def solid_angle(self, ray: Ray, hit: Hit) -> Real:
        """As if the lottery were exactly even. Both strategies' weights assume so, which keeps their sum at 1."""
        return self.area * abs(ray.direction.dot(hit.normal)) / (hit.distance * hit.distance)

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        backward, (v, u) = choose(0.5 * self.two_sided, (u_place[1], u_place[0]))
        place, normal, size, area = self._place((u, v))
        normal = normal * jnp.where(backward, -1.0, 1.0)
        return target.from_surface(place, normal, size, area * (1 + self.two_sided), u_aim)

    def _place(self, u: Pair) -> tuple[Vec, Vec, Array, Array]:
        """A point, its normal, the size of the numbers behind it, and the area that it stands for."""
        count = self.ticket_count.astype(jnp.float32)
        number, rest = draw(count, u[0])
        ticket = self.first_ticket + jnp.maximum(number, 0)
        share = 1 / read(self.tickets.held, ticket)
        corner, a, b = self.mesh.triangle(read(self.tickets.face, ticket))
        reach = jnp.sqrt((read(self.tickets.rank, ticket) + rest) * share)
        place = self.mesh.center + self.mesh.axes.to_world(corner + (a + (b - a) * u[1]) * reach)
        size = (abs(a) + abs(b)).sum()
        across = (a * (1 / size)).cross(b * (1 / size))
        square = jnp.maximum(across.dot(across), math.ldexp(1, -100))
        area = square * rsqrt(square) * size * size * (0.5 * count) * share
        return place, self.mesh.axes.to_world(across * rsqrt(square)), abs(corner).sum() + size, area
