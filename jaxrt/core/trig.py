"""Angles by short series, which are exact in float32 and vectorise where `sin`, `cos` and `arctan2` do not."""

import math

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import select
from jaxrt.core.vector import Pair, Real


def small_circle(angle: Array) -> Pair:
    """The cosine and sine of an angle within 45°, in radians."""
    square = angle * angle
    sine = angle * (1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * (1 / 362880)))))
    return 1 + square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40320)))), sine


def circle(turns: Real) -> Pair:
    """The cosine and sine of any angle, given in whole turns."""
    cosine, sine = small_circle((turns - jnp.floor(turns + 0.5)) * (math.pi / 2))
    for _ in range(2):
        cosine, sine = 1 - 2 * sine * sine, 2 * cosine * sine
    return cosine, sine


def turns(y: Real, x: Real) -> Array:
    """`arctan2` in whole turns, from -1/2 to 1/2."""
    small, large = jnp.minimum(abs(x), abs(y)), jnp.maximum(jnp.maximum(abs(x), abs(y)), 1e-30)
    past = small > math.tan(math.pi / 8) * large
    top, bottom = select(past, (small - large, small + large), (small, large))
    tangent = top / bottom
    series = 0.0
    for power in range(13, 0, -2):
        series = 1 / (2 * math.pi * power) - tangent * tangent * series
    angle = tangent * series + jnp.where(past, 1 / 8, 0.0)
    angle = jnp.where(abs(y) > abs(x), 1 / 4 - angle, angle)
    angle = jnp.where(x < 0, 1 / 2 - angle, angle)
    return jnp.where(y < 0, -angle, angle)
