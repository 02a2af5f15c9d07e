"""Where photons start. A beam is one light, aimed at one shape that casts caustics."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.motion import Moving
from jaxrt.core.record import record, static
from jaxrt.core.tables import take
from jaxrt.core.vector import Real, Vec
from jaxrt.sampling.kernels import Kernel
from jaxrt.scene.target import Target


@record
class Beams:
    light: Array  # a row of the light set, or -1 for the sky
    shape: Array
    target: Target | Moving[Target]


@record
class PhotonSource:
    beams: Beams
    carried: Array  # for each row of the light set, 1 if photons carry its caustics
    eye: Vec
    pitch: Array  # the camera's; with `eye` it gives a pixel's footprint
    radius: Array | None  # the user's, in place of that footprint
    span: Array | None  # the time over which photons are spread, if anything moves
    others: Real  # the weight of the light that photons do not carry: 1, or 0 to show theirs alone
    lights: tuple[int, ...] = static()  # the rows where `carried` is 1
    sky: bool = static()  # whether photons carry the sky's caustics
    count: int = static()  # in each pass
    foci: int = static()  # how many hot spots to look for
    kernel: Kernel = static()
    global_map: bool = static()  # whether photons go on after the caustic, to carry all the light that it spreads

    def carries(self, light: Array) -> Array:
        """For a row of the light set, or -1."""
        return (light >= 0) & (take(self.carried, jnp.maximum(light, 0)) > 0)
