"""The kinds of light. Each method is written for one shaded point and one light."""

import math
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select
from jaxrt.core.vector import Frame, Pair, Ray, Real, Vec, rsqrt, safe_sqrt
from jaxrt.sampling.warps import spherical_cap, spherical_cap_area


@record
class LightSample:
    direction: Vec
    distance: Real
    weight: Real  # the light's colour times this is its radiance over the pdf
    solid_angle: Real  # 1 / pdf, which spares divisions; 0 for a light that has no size


class Light(Protocol):
    def reach(self, point: Vec) -> Real:
        """Roughly the irradiance at `point` for unit colour; 0 only where `sample` is not to be used."""
        ...

    def sample(self, point: Vec, u: Pair) -> LightSample: ...

    def solid_angle(self, ray: Ray, distance: Array) -> Real:
        """1 / the density with which `sample` gives a ray that is known to hit this light."""
        ...


@record
class SphereLight:
    center: Vec
    radius: Array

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

    def solid_angle(self, ray: Ray, distance: Array) -> Real:
        return spherical_cap_area(self._cap_height(ray.origin))


@record
class QuadLight:
    center: Vec
    edge_u: Vec
    edge_v: Vec
    normal: Vec
    area: Array
    two_sided: Array

    def reach(self, point: Vec) -> Real:
        offset = point - self.center
        height = offset.dot(self.normal)
        height = jnp.maximum(height, -height * self.two_sided)
        nearness = rsqrt(offset.dot(offset) + self.area * (1 / math.pi))
        return (height * nearness) * (self.area * nearness * nearness)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        direction, distance = _toward(self.center + self.edge_u * (u[0] - 0.5) + self.edge_v * (u[1] - 0.5), point)
        solid_angle = self.solid_angle(Ray(point, direction), distance)
        return LightSample(direction, distance, solid_angle, solid_angle)

    def solid_angle(self, ray: Ray, distance: Array) -> Real:
        return self.area * abs(ray.direction.dot(self.normal)) / (distance * distance)


@record
class BoxLight:
    """Samples only the faces that the point can see, each by the volume of its pyramid to the point."""

    center: Vec
    axes: Frame
    half_size: Vec

    def _view(self, point: Vec) -> tuple[Vec, Vec]:
        """The local point, and area × height for the nearer face on each axis."""
        local, half = self.axes.to_local(point - self.center), self.half_size
        heights = jax.tree.map(lambda height: jnp.maximum(height, 0.0), abs(local) - half)
        return local, heights * (Vec(half.y * half.z, half.z * half.x, half.x * half.y) * 4)

    def reach(self, point: Vec) -> Real:
        local, volumes = self._view(point)
        return volumes.sum() * rsqrt(local.dot(local)) ** 3

    def sample(self, point: Vec, u: Pair) -> LightSample:
        local, volumes = self._view(point)
        pick = u[0] * volumes.sum()
        on_x, before_z = pick < volumes.x, pick < volumes.x + volumes.y
        start, share = select(
            on_x, (0.0, volumes.x), select(before_z, (volumes.x, volumes.y), (volumes.x + volumes.y, volumes.z))
        )
        a, b, side = (
            2 * (pick - start) / share - 1,
            2 * u[1] - 1,
            jax.tree.map(lambda x: jnp.where(x < 0, -1.0, 1.0), local),
        )
        target = select(on_x, Vec(side.x, a, b), select(before_z, Vec(a, side.y, b), Vec(a, b, side.z)))
        direction, distance = _toward(target * self.half_size, local)
        solid_angle = volumes.sum() / distance**3
        return LightSample(self.axes.to_world(direction), distance, solid_angle, solid_angle)

    def solid_angle(self, ray: Ray, distance: Array) -> Real:
        return self._view(ray.origin)[1].sum() / distance**3


@record
class PointLight:
    position: Vec

    def reach(self, point: Vec) -> Real:
        offset = self.position - point
        return 1 / offset.dot(offset)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        return LightSample(*_toward(self.position, point), self.reach(point), 0.0)

    def solid_angle(self, ray: Ray, distance: Array) -> Real:
        return 0.0


@record
class SpotLight(PointLight):
    direction: Vec
    cos_edge: Array
    sharpness: Array  # 1 / the fading band's width, in cosine

    def reach(self, point: Vec) -> Real:
        cosine = -_toward(self.position, point)[0].dot(self.direction)
        t = jnp.clip((cosine - self.cos_edge) * self.sharpness, 0.0, 1.0)
        return t * t * (3 - 2 * t) * PointLight.reach(self, point)


@record
class DirectionalLight:
    direction: Vec

    def reach(self, point: Vec) -> Real:
        return 1.0

    def sample(self, point: Vec, u: Pair) -> LightSample:
        return LightSample(-self.direction, math.inf, 1.0, 0.0)

    def solid_angle(self, ray: Ray, distance: Array) -> Real:
        return 0.0


def _toward(target: Vec, point: Vec) -> tuple[Vec, Array]:
    offset = target - point
    square = offset.dot(offset)
    inverse = rsqrt(square)
    return offset * inverse, square * inverse
