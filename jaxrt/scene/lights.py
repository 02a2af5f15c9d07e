"""The kinds of light. Each method is written for one shaded point and one light."""

import math
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array

from jaxrt.core.motion import Pose
from jaxrt.core.record import record, select
from jaxrt.core.vector import ONE, Frame, Pair, Ray, Real, Vec, rsqrt, safe_sqrt
from jaxrt.geometry.aggregate import Hit
from jaxrt.sampling.warps import choose, cosine_hemisphere, cosine_hemisphere_pdf, spherical_cap, spherical_cap_area
from jaxrt.scene.target import Emission, Target

STRAY = 0.15  # the share of a solid lamp's photons that start anywhere on it, not only on the side facing their target


@record
class LightSample:
    direction: Vec
    distance: Real
    weight: Real  # the light's colour times this is its radiance over the pdf
    solid_angle: Real  # 1 / pdf, which spares divisions; 0 for a light that has no size
    tint: Vec = ONE


@record
class Outline:
    """A light, as it is known to a tree of many."""

    center: Vec
    spread: Real  # its squared radius, roughly
    strength: Real  # the irradiance at unit distance for unit colour, on average over directions


class Light(Protocol):
    def reach(self, point: Vec) -> Real:
        """Roughly the irradiance at `point` for unit colour; 0 only where `sample` is not to be used."""
        ...

    def sample(self, point: Vec, u: Pair) -> LightSample: ...

    def solid_angle(self, ray: Ray, hit: Hit) -> Real:
        """1 / the density with which `sample` gives a ray that hits this light. Only lamps need it."""
        ...

    def outline(self) -> Outline | None:
        """None for a light at infinity."""
        ...

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission: ...


@record
class SphereLight:
    center: Vec
    radius: Array

    def moved(self, pose: Pose) -> "SphereLight":
        return SphereLight(self.center + pose.offset, self.radius)

    def _view(self, point: Vec) -> tuple[Vec, Array, Array]:
        """The way to the centre, 1 / its square, and the squared sine of the angular radius."""
        to_center = self.center - point
        falloff = 1 / to_center.dot(to_center)
        return to_center, falloff, self.radius * self.radius * falloff

    def _cap_height(self, point: Vec) -> Array:
        _, _, sine2 = self._view(point)
        return sine2 / (1 + safe_sqrt(1 - sine2))  # 1 - cosine, without its cancellation

    def reach(self, point: Vec) -> Real:
        _, _, sine2 = self._view(point)
        return jnp.where(sine2 < 1, math.pi * sine2, 0.0)  # from inside, the BSDF samples it better

    def sample(self, point: Vec, u: Pair) -> LightSample:
        to_center, falloff, sine2 = self._view(point)
        height, axis = self._cap_height(point), to_center * jnp.sqrt(falloff)
        local = spherical_cap(u, height)
        half_chord = safe_sqrt(sine2 - local.x * local.x - local.y * local.y)
        distance, area = (local.z - half_chord) * to_center.dot(axis), spherical_cap_area(height)
        return LightSample(Frame.around(axis).to_world(local), distance, area, area)

    def solid_angle(self, ray: Ray, hit: Hit) -> Real:
        return spherical_cap_area(self._cap_height(ray.origin))

    def outline(self) -> Outline:
        return Outline(self.center, self.radius**2, math.pi * self.radius**2)

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        strays, u = choose(STRAY, u_place)
        local = select(strays, spherical_cap(u, 2.0), cosine_hemisphere(u))
        pdf = STRAY / (4 * math.pi) + (1 - STRAY) * cosine_hemisphere_pdf(local)
        normal = Frame.around(target.seen_from(self.center)).to_world(local)
        return target.from_surface(self.center + normal * self.radius, normal, self.radius, self.radius**2 / pdf, u_aim)


@record
class QuadLight:
    center: Vec
    edge_u: Vec
    edge_v: Vec
    normal: Vec
    area: Array
    two_sided: Array

    def moved(self, pose: Pose) -> "QuadLight":
        u, v, normal = map(pose.turn, (self.edge_u, self.edge_v, self.normal))
        return QuadLight(pose.place(self.center), u, v, normal, self.area, self.two_sided)

    def reach(self, point: Vec) -> Real:
        offset = point - self.center
        height = offset.dot(self.normal)
        height = jnp.maximum(height, -height * self.two_sided)
        nearness = rsqrt(offset.dot(offset) + self.area * (1 / math.pi))
        return (height * nearness) * (self.area * nearness * nearness)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        direction, distance = toward(self._point(u), point)
        solid_angle = self._solid_angle(direction, distance)
        return LightSample(direction, distance, solid_angle, solid_angle)

    def solid_angle(self, ray: Ray, hit: Hit) -> Real:
        return self._solid_angle(ray.direction, hit.distance)

    def _solid_angle(self, direction: Vec, distance: Array) -> Array:
        return self.area * abs(direction.dot(self.normal)) / (distance * distance)

    def outline(self) -> Outline:
        return Outline(self.center, self.area / math.pi, self.area * (1 + self.two_sided) / 4)

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        backward, u = choose(0.5 * self.two_sided, u_place)
        normal, size = self.normal * jnp.where(backward, -1.0, 1.0), (abs(self.edge_u) + abs(self.edge_v)).sum()
        return target.from_surface(self._point(u), normal, size, self.area * (1 + self.two_sided), u_aim)

    def _point(self, u: Pair) -> Vec:
        return self.center + self.edge_u * (u[0] - 0.5) + self.edge_v * (u[1] - 0.5)


@record
class BoxLight:
    """Samples only the faces that the point can see, each by the volume of its pyramid to the point."""

    center: Vec
    axes: Frame
    half_size: Vec

    def moved(self, pose: Pose) -> "BoxLight":
        return pose.body(self)

    @property
    def _areas(self) -> Vec:
        half = self.half_size
        return Vec(half.y * half.z, half.z * half.x, half.x * half.y) * 4

    def _view(self, point: Vec) -> tuple[Vec, Vec]:
        """The local point, and area × height for the nearer face on each axis."""
        local = self.axes.to_local(point - self.center)
        return local, jax.tree.map(lambda height: jnp.maximum(height, 0.0), abs(local) - self.half_size) * self._areas

    def _on_a_face(self, weights: Vec, facing: Vec, u: Pair) -> tuple[Vec, Vec]:
        """A local point and its normal, on one of the three faces turned to `facing`, chosen by weight."""
        on_x, rest = choose(weights.x / weights.sum(), u)
        on_y, u = choose(jnp.where(on_x, 1.0, weights.y / (weights.y + weights.z)), rest)
        a, b, side = 2 * u[0] - 1, 2 * u[1] - 1, jax.tree.map(lambda x: jnp.where(x < 0, -1.0, 1.0), facing)
        along_x, along_y = (Vec(side.x, a, b), Vec(side.x, 0.0, 0.0)), (Vec(a, side.y, b), Vec(0.0, side.y, 0.0))
        point, normal = select(on_x, along_x, select(on_y, along_y, (Vec(a, b, side.z), Vec(0.0, 0.0, side.z))))
        return point * self.half_size, normal

    def reach(self, point: Vec) -> Real:
        local, volumes = self._view(point)
        return jnp.where(volumes.sum() > 0, volumes.sum() * rsqrt(local.dot(local)) ** 3, 0.0)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        local, volumes = self._view(point)
        direction, distance = toward(self._on_a_face(volumes, local, u)[0], local)
        solid_angle = volumes.sum() / distance**3
        return LightSample(self.axes.to_world(direction), distance, solid_angle, solid_angle)

    def solid_angle(self, ray: Ray, hit: Hit) -> Real:
        return self._view(ray.origin)[1].sum() / hit.distance**3

    def outline(self) -> Outline:
        return Outline(self.center, self.half_size.dot(self.half_size) / 3, self._areas.sum() / 2)

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        away, u = choose(STRAY, u_place)
        facing = self.axes.to_local(target.seen_from(self.center)) + 1e-9  # never 0, so that it has two sides
        point, normal = self._on_a_face(self._areas, facing * jnp.where(away, -1.0, 1.0), u)
        area = self._areas.sum() / jnp.where(away, STRAY, 1 - STRAY)
        world = self.center + self.axes.to_world(point), self.axes.to_world(normal)
        return target.from_surface(*world, self.half_size.sum(), area, u_aim)


@record
class PointLight:
    position: Vec

    def _profile(self, direction: Vec) -> Real:
        """The share of the intensity that leaves in this direction."""
        return 1.0

    def reach(self, point: Vec) -> Real:
        offset = point - self.position
        return self._profile(offset.normalized()) / offset.dot(offset)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        return LightSample(*toward(self.position, point), self.reach(point), 0.0)

    def outline(self) -> Outline:
        return Outline(self.position, 0.0, 1.0)

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        return target.from_point(self.position, u_aim)


@record
class SpotLight(PointLight):
    direction: Vec
    cos_edge: Array
    sharpness: Array  # 1 / the fading band's width, in cosine

    def _profile(self, direction: Vec) -> Real:
        t = jnp.clip((direction.dot(self.direction) - self.cos_edge) * self.sharpness, 0.0, 1.0)
        return t * t * (3 - 2 * t)

    def outline(self) -> Outline:
        return Outline(self.position, 0.0, (1 - self.cos_edge) / 2)

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        """Into the narrower of its own cone and the target's."""
        height, aimed = 1 - self.cos_edge, target.from_point(self.position, u_aim)
        direction = Frame.around(self.direction).to_world(spherical_cap(u_aim, height))
        own = Emission(Ray(self.position, direction), spherical_cap_area(height))
        emission = select(own.flux < aimed.flux, own, aimed)
        return Emission(emission.ray, emission.flux * self._profile(emission.ray.direction))


@record
class DirectionalLight:
    direction: Vec

    def reach(self, point: Vec) -> Real:
        return 1.0

    def sample(self, point: Vec, u: Pair) -> LightSample:
        return LightSample(-self.direction, math.inf, 1.0, 0.0)

    def outline(self) -> None:
        return None

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        return target.from_direction(self.direction, u_aim)


def toward(target: Vec, point: Vec) -> tuple[Vec, Array]:
    offset = target - point
    square = offset.dot(offset)
    inverse = rsqrt(square)
    return offset * inverse, square * inverse
