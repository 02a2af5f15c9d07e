"""Parallel light from infinitely far away."""

import math

from jaxrt.core.record import record
from jaxrt.core.vector import Pair, Real, Vec
from jaxrt.lights.light import Light, LightSample
from jaxrt.lights.target import Emission, Target
from jaxrt.parameters import Rows
from jaxrt.sampling.proxy import BSDFProxy


@record
class DirectionalLight(Light, kind="directional"):
    direction: Vec

    @classmethod
    def build(cls, rows: Rows) -> "DirectionalLight":
        return cls(rows.vector("direction").normalized())

    def importance(self, point: Vec) -> Real:
        return 1.0

    def response(self, point: Vec, proxy: BSDFProxy) -> Real:
        return proxy.along(-self.direction)

    def sample(self, point: Vec, u: Pair) -> LightSample:
        return LightSample(-self.direction, math.inf, 1.0, 0.0)

    def bounds(self) -> None:
        return None

    def emit(self, target: Target, u_place: Pair, u_aim: Pair) -> Emission:
        return target.from_direction(self.direction, u_aim)
