"""Light from infinitely far away, in every direction.

A sky this smooth is not sampled as a light: following the BSDF finds it with less noise.
"""

import math

from jaxrt.core.record import record
from jaxrt.core.vector import Pair, Vec
from jaxrt.sampling.warps import spherical_cap
from jaxrt.scene.target import Emission, Target


@record
class Sky:
    bottom: Vec
    top: Vec

    def radiance(self, direction: Vec) -> Vec:
        return (self.top + self.bottom) * 0.5 + (self.top - self.bottom) * 0.5 * direction.y

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> tuple[Emission, Vec]:
        """A photon, and its colour."""
        toward_sky = spherical_cap(u_place, 2.0)
        return target.from_direction(-toward_sky, u_aim), self.radiance(toward_sky) * (4 * math.pi)
