"""Light from infinitely far away, in every direction.

A sky this smooth is not sampled as a light: following the BSDF finds it with less noise.
"""

from jaxrt.core.record import record
from jaxrt.core.vector import Vec


@record
class Sky:
    bottom: Vec
    top: Vec

    def radiance(self, direction: Vec) -> Vec:
        return (self.top + self.bottom) * 0.5 + (self.top - self.bottom) * 0.5 * direction.y
