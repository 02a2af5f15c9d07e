"""The thin lens. A pinhole is one whose radius is zero."""

from typing import Protocol

from jax import Array

from jaxrt.camera.filters import Filter
from jaxrt.core.record import record, static
from jaxrt.core.vector import Frame, Pair, Ray, Real, Vec
from jaxrt.sampling.sobol import Sampler
from jaxrt.sampling.warps import polar_disc

# The camera's pairs of random numbers. Paths count up from 2, so extra ones count down.
FILM, LENS, SPARE = 0, 1, -1


class Camera(Protocol):
    def launch(self, pixel: Pair, sampler: Sampler) -> tuple[Ray, Real]:
        """A ray and its weight. `pixel` is in pixels, right and up from the picture's centre."""
        ...


@record
class ThinLens:
    position: Vec
    axes: Frame  # right, up, forward
    pitch: Array  # a pixel's width on a plane at unit distance
    vergence: Array  # 1 / focus distance, so that focus at infinity is an ordinary value
    radius: Array
    filter: Filter = static()

    def launch(self, pixel: Pair, sampler: Sampler) -> tuple[Ray, Real]:
        reach, (x, y) = polar_disc(sampler.pair(LENS))
        film = self.film_point(pixel, sampler.pair(FILM))
        return self.ray(film, (self.radius * reach * x, self.radius * reach * y)), 1.0

    def film_point(self, pixel: Pair, u: Pair) -> Pair:
        return pixel[0] + self.filter.sample(u[0]), pixel[1] + self.filter.sample(u[1])

    def slope(self, film: Pair, lens: Pair) -> Pair:
        """The ray's drift right and up, for each metre forward. `lens` is in metres from the axis."""
        return film[0] * self.pitch - lens[0] * self.vergence, film[1] * self.pitch - lens[1] * self.vergence

    def ray(self, film: Pair, lens: Pair) -> Ray:
        origin = self.position + self.axes.x * lens[0] + self.axes.y * lens[1]
        return Ray(origin, self.axes.to_world(Vec(*self.slope(film, lens), 1.0).normalized()))
