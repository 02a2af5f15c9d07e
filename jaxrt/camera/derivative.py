"""Cameras whose pictures add up to the derivative of a lens's picture.

Hold every ray fixed in the world. Its radiance then does not depend on the lens, and no silhouette
moves. Only two things can change: where the ray lands on the film, and whether the aperture admits it.

The film. A filter is a mixture of boxes. As rays drift across the film, a box gains the light that
drifts in over one edge, loses what drifts out over the other, and the light within it thins as the
rays spread: three probes.

The aperture. As a disc of radius R grows, the picture moves toward the one seen from its rim, at the
rate (2 / R) (rim - whole disc): two probes.

The probes share their random numbers, so that they cancel exactly wherever the light is even.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrt.camera.thin_lens import FILM, LENS, SPARE, ThinLens
from jaxrt.core.record import record, select
from jaxrt.core.vector import Pair, Ray, Real
from jaxrt.sampling.sobol import Sampler
from jaxrt.sampling.warps import choose, polar_disc

LOW_EDGE, HIGH_EDGE, BETWEEN_EDGES, RIM, DISC = range(5)
SHIFT = (LOW_EDGE, HIGH_EDGE)  # enough where all rays through one lens point drift alike
ZOOM = (*SHIFT, BETWEEN_EDGES)
WIDEN = (RIM, DISC)


@record
class Probe:
    lens: ThinLens
    change: ThinLens  # the derivative of each of the lens's numbers
    part: Array | int  # traced, so that one compilation serves every part of every derivative

    def launch(self, pixel: Pair, sampler: Sampler) -> tuple[Ray, Real]:
        reach, (x, y) = polar_disc(sampler.pair(LENS))
        radius = self.lens.radius * jnp.where(self.part == RIM, 1.0, reach)
        point, u = (radius * x, radius * y), sampler.pair(FILM)
        growth = jnp.where(self.lens.radius == 0, 0.0, 2 * self.change.radius / self.lens.radius)
        widening = self.lens.film_point(pixel, u), jnp.where(self.part == RIM, growth, -growth)
        film, weight = select(self.part >= RIM, widening, self._in_a_box(pixel, point, u, sampler.pair(SPARE)[0]))
        return self.lens.ray(film, point), weight

    def _in_a_box(self, pixel: Pair, point: Pair, u: Pair, u_between: Array) -> tuple[Pair, Array]:
        """A film point and its weight, for the drift along one axis: the faster, the likelier."""
        kernel, zero, one = self.lens.filter, jnp.float32(0), jnp.float32(1)
        corners = ((pixel[0] - 0.5, pixel[1] - 0.5), (pixel[0] + 0.5, pixel[1] + 0.5))
        speed_x, speed_y = (abs(a) + abs(b) for a, b in zip(*(self._drift(c, point) for c in corners), strict=True))
        chance_x = jnp.where(speed_x + speed_y > 0, speed_x / (speed_x + speed_y), 0.5)
        along_x, u = choose(chance_x, u)
        half_width, chance = kernel.sample_half_width(u[0]), jnp.where(along_x, chance_x, 1 - chance_x)
        between = self.part == BETWEEN_EDGES
        side = jnp.where(between, 2 * u_between - 1, jnp.where(self.part == LOW_EDGE, -1.0, 1.0))
        along, across = side * half_width, kernel.sample(u[1])
        (dx, dy), axis = select(along_x, ((along, across), (one, zero)), ((across, along), (zero, one)))
        film = pixel[0] + dx, pixel[1] + dy
        drift, spread = jax.jvp(lambda film: jnp.where(along_x, *self._drift(film, point)), (film,), (axis,))
        return film, jnp.where(between, 2 * half_width * spread, -side * drift) * kernel.peak / chance

    def _drift(self, film: Pair, point: Pair) -> Pair:
        """How fast the fixed ray through these two points moves over the film: its slope must not change."""
        one = jnp.float32(1)
        _, (p, q) = jax.jvp(lambda lens: lens.slope(film, point), (self.lens,), (self.change,))
        _, (a, c) = jax.jvp(lambda x: self.lens.slope((x, film[1]), point), (film[0],), (one,))
        _, (b, d) = jax.jvp(lambda y: self.lens.slope((film[0], y), point), (film[1],), (one,))
        inverse = 1 / (a * d - b * c)
        return (b * q - d * p) * inverse, (c * p - a * q) * inverse
