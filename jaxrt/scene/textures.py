"""Colours that vary over a surface."""

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select
from jaxrt.core.vector import Pair, Vec


@record
class Checker:
    odd: Vec
    u_scale: Array  # squares for each unit of u; 0 in a row with a plain colour
    v_scale: Array

    def color(self, even: Vec, uv: Pair) -> Vec:
        half_sum = (jnp.floor(uv[0] * self.u_scale) + jnp.floor(uv[1] * self.v_scale)) * 0.5
        return select(half_sum == jnp.floor(half_sum), even, self.odd)
