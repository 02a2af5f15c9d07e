"""Light from infinitely far away, in every direction."""

import math

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select
from jaxrt.core.tables import Shared
from jaxrt.core.trig import circle, turns
from jaxrt.core.vector import Pair, Real, Vec
from jaxrt.sampling.lottery import Raster
from jaxrt.sampling.warps import choose, spherical_cap, tent
from jaxrt.scene.lights import LightSample
from jaxrt.scene.target import Emission, Target
from jaxrt.scene.textures import bilinear


@record
class GradientSky:
    """A sky this smooth is not sampled as a light: following the BSDF finds it with less noise."""

    bottom: Vec
    top: Vec

    def look(self, direction: Vec) -> tuple[Vec, Real]:
        """The radiance, and 1 / the density with which a light sample has this direction."""
        return (self.top + self.bottom) * 0.5 + (self.top - self.bottom) * 0.5 * direction.y, math.inf

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> tuple[Emission, Vec]:
        """A photon, and its colour."""
        toward_sky = spherical_cap(u_place, 2.0)
        return target.from_direction(-toward_sky, u_aim), self.look(toward_sky)[0] * (4 * math.pi)


@record
class Panorama(Shared):
    """An equirectangular picture, and a lottery over its bright texels."""

    texels: Array  # with a border; four numbers each: the colour, and the density over the unit square
    raster: Raster
    irradiance: Real  # roughly, from the part that the lottery covers

    def at(self, place: Pair, sine: Array) -> tuple[Vec, Array]:
        """The radiance, and 1 / the density over directions. `sine` is that of the angle from the zenith."""
        *color, density = bilinear(self.texels, 4, 0, self.raster.size, place)
        return Vec(*color), (2 * math.pi**2) * sine / density

    def place(self, u: Pair) -> Pair:
        """Spread about its texel by a tent, so that its density is interpolated just as the colour is."""
        (column, row), (across, down) = self.raster.draw(u)
        width, height = self.raster.size
        x, y = (column + 0.5 + tent(across)) * (1 / width), (row + 0.5 + tent(down)) * (1 / height)
        return x - jnp.floor(x), 1 - abs(1 - abs(y))


@record
class ImageSky:
    """It is also a `Light`, whose colour is its `scale`."""

    turn: Array  # about +y, in whole turns
    scale: Vec
    panorama: Panorama

    def look(self, direction: Vec) -> tuple[Vec, Real]:
        sine, x = jnp.sqrt(direction.x**2 + direction.z**2), turns(direction.x, -direction.z) + (self.turn + 0.5)
        color, solid_angle = self.panorama.at((x - jnp.floor(x), 2 * turns(sine, direction.y)), sine)
        return color * self.scale, solid_angle

    def reach(self, point: Vec) -> Real:
        return self.panorama.irradiance

    def sample(self, point: Vec, u: Pair) -> LightSample:
        x, y = self.panorama.place(u)
        (north, east), (cosine, sine) = circle(x - (self.turn + 0.5)), circle(y * 0.5)
        color, solid_angle = self.panorama.at((x, y), abs(sine))
        solid_angle = jnp.where(solid_angle < math.inf, solid_angle, 0.0)  # rounding can put it just outside its tent
        return LightSample(Vec(sine * east, cosine, -sine * north), math.inf, solid_angle, solid_angle, color)

    def outline(self) -> None:
        return None

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> tuple[Emission, Vec]:
        """Half from anywhere, since the lottery leaves out the dim parts."""
        anywhere, u = choose(0.5, u_place)
        toward_sky = select(anywhere, spherical_cap(u, 2.0), self.sample(target.center, u).direction)
        color, solid_angle = self.look(toward_sky)
        density = 1 / (4 * math.pi) + jnp.where(solid_angle > 0, 1 / solid_angle, 0.0)
        return target.from_direction(-toward_sky, u_aim), color * (2 / density)


Sky = GradientSky | ImageSky
