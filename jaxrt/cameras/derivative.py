"""Cameras whose pictures add up to the derivative of a camera's picture.

Hold every ray fixed in the world. Its radiance then does not depend on the lens, and no silhouette
moves. Only three things can change: where the ray lands on the film, whether the aperture admits it,
and the weight that the camera gives it.

The film. As rays drift across it, a pixel gains the light on one slope of its filter and loses that on
the opposite one, and the light within it thins as the rays spread: two probes.

The aperture. As a disc of radius R grows, the picture moves toward the one seen from its rim, at the
rate (2 / R) (rim - whole disc), and likewise for any shape: two probes.

The weight, from vignetting and exposure: one probe.

The probes share their random numbers, so that they cancel exactly wherever the light is even.
docs/lens-derivative.md has the derivation.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxrt.cameras.billboards import Billboards
from jaxrt.cameras.camera import Aim, Camera, CameraRay, CameraSample
from jaxrt.cameras.filter_slope import FilterSlope, with_spread
from jaxrt.cameras.filters import BoxFilter
from jaxrt.cameras.thin_lens import ThinLens
from jaxrt.core.record import jvp, record, select, static
from jaxrt.core.vector import Pair, Real, inverse_jacobian
from jaxrt.sampling.sobol import FILM, LENS, SPARE, Sampler

GAINED, LOST, RIM, DISC, WEIGHT = range(5)
DRIFT = (GAINED, LOST)
WIDEN = (RIM, DISC)
FADE = (WEIGHT,)
LEAST_CHANCE = 1 / 32  # of either axis, since the drift may turn within a pixel


@record
class Probe:
    camera: Camera
    change: Camera  # the derivative of each of the camera's numbers
    zoom: Real  # the rate at which the scene itself widens about the axis, as a photograph that fills the frame does
    part: Array | int  # traced, so that one compilation serves every part of every derivative
    fades: bool = static()  # whether the camera weights its rays at all

    @property
    def blocks(self) -> bool:
        return self.camera.blocks

    @property
    def billboards(self) -> Billboards | None:
        return self.camera.billboards

    def aim(self, pixel: Pair) -> Aim:
        return self.camera.aim(pixel)

    def ray_of(self, aim: Aim, sampler: Sampler, number: Array) -> tuple[Aim, Sampler]:
        return self.camera.ray_of(aim, sampler, number)

    def generate_ray(self, aim: Aim, sampler: Sampler) -> CameraRay:
        camera, lens = self.camera, self.camera.lens
        sample, u_film, u_lens, u_spare = camera.sample(aim, sampler), *map(sampler.pair, (FILM, LENS, SPARE))
        offset, gain = self._on_film(aim, sample, u_film, u_lens, u_spare)
        field = camera.field(aim, select(self.part < RIM, offset, camera.filter_offset(u_film)), sample)
        point, factor = lens.pupil(field, u_lens)
        rim, disc = lens.widening(self.change.lens, self.zoom, field, u_lens, u_spare, sample.color)
        chosen, weight = select(self.part == RIM, rim, select(self.part == DISC, disc, (point, factor * gain)))
        weight *= camera.weight(field, chosen)
        if self.fades:
            rates = self.change, self._flow(field, point, sample)[1], (self.zoom * point[0], self.zoom * point[1])
            fade = jvp(lambda *given: jnp.float32(Camera.weight(*given)), (camera, field, point), rates)[1]
            weight = jnp.where(self.part == WEIGHT, factor * fade, weight)
        return camera.through(aim, field, chosen, sample, weight, on_rim=self.part == RIM)

    def _on_film(self, aim: Aim, sample: CameraSample, u: Pair, u_lens: Pair, u_spare: Pair) -> tuple[Pair, Array]:
        """An offset in the pixel, and the rate at which light is gained there.

        Three places have rates that add up to zero: one on each slope of the filter, and one between. One probe draws
        from those that gain and the other from those that lose, so their weights are opposite.
        """
        camera, zero = self.camera, jnp.float32(0)

        def drift_at(offset: Pair) -> tuple[Pair, Pair]:
            field = camera.field(aim, offset, sample)
            point, _ = camera.lens.pupil(field, u_lens)
            steps = inverse_jacobian(lambda field: camera.landing(field, sample), field)
            return with_spread(lambda field: self._flow(field, point, sample)[0], field, steps)

        speed_x, speed_y = map(abs, drift_at((zero, zero))[0])
        chance_x = jnp.clip((speed_x + 1e-30) / (speed_x + speed_y + 2e-30), LEAST_CHANCE, 1 - LEAST_CHANCE)
        low, high = (FilterSlope.draw(camera.filter, chance_x, side, u) for side in (-1.0, 1.0))
        gains = [own.gain(drift, x + y) for own in (low, high) for drift, (x, y) in [drift_at(own.offset)]]
        if isinstance(camera.filter, BoxFilter):
            between = jax.tree.map(lambda a, b: a + (b - a) * u_spare[0], low.offset, high.offset)
            thinning = low.gain(drift_at(between)[1], 0.0)
        else:  # this has a mean of zero if the lens point stays put, and serves only to cancel
            between, thinning = (zero, zero), -sum(gains) if isinstance(camera.lens, ThinLens) else zero
        sign = jnp.where(self.part == GAINED, 1.0, -1.0)
        first, second, third = (jnp.maximum(sign * gain, 0.0) for gain in (*gains, thinning))
        drawn = u_spare[1] * (total := first + second + third)
        return select(drawn < first, low.offset, select(drawn < first + second, high.offset, between)), sign * total

    def _flow(self, field: Pair, point: Pair, sample: CameraSample) -> tuple[Pair, Pair]:
        """How fast the fixed ray with this field and point moves over the film, and how fast its field changes."""
        lens, rate = self.camera.lens, (self.zoom * point[0], self.zoom * point[1])
        slope, (p, q) = jvp(
            lambda lens, point: lens.slope(field, point, sample.color), (lens, point), (self.change.lens, rate)
        )
        inverse = inverse_jacobian(lambda field: lens.slope(field, point, sample.color), field)
        moves = inverse @ (self.zoom * slope[0] - p, self.zoom * slope[1] - q)
        _, drift = jvp(lambda camera, field: camera.landing(field, sample), (self.camera, field), (self.change, moves))
        return drift, moves
