"""Colours that vary over a surface."""

import jax.numpy as jnp
from jax import Array, lax

from jaxrt.core.record import record, select, static
from jaxrt.core.tables import take
from jaxrt.core.vector import Pair, Real, Vec


@record
class Checker:
    odd: Vec
    u_scale: Array  # squares for each unit of u; 0 in a row with a plain colour
    v_scale: Array

    def color(self, even: Vec, uv: Pair) -> Vec:
        half_sum = (jnp.floor(uv[0] * self.u_scale) + jnp.floor(uv[1] * self.v_scale)) * 0.5
        return select(half_sum == jnp.floor(half_sum), even, self.odd)


@record
class Atlas:
    """All of a scene's texture images, end to end. Row 0 is plain white."""

    texels: Array  # three numbers each; every image has a border of one texel, which repeats its far side
    start: Array
    width: Array
    height: Array

    def color(self, image: Array, uv: Pair) -> Vec:
        """The image repeats, with v upward."""
        start, width, height = take((self.start, self.width, self.height), image)
        u, v = (coordinate - jnp.floor(coordinate) for coordinate in uv)
        return Vec(*bilinear(self.texels, 3, start, (width, height), (u, 1 - v)))


@record
class Photograph:
    """The colours of an `rgbd` shape. Those at its edge go on outward."""

    texels: Array  # with a border
    size: tuple[int, int] = static()
    shape: int = static()

    def color(self, uv: Pair) -> Vec:
        return Vec(*bilinear(self.texels, 3, 0, self.size, (jnp.clip(uv[0], 0, 1), jnp.clip(1 - uv[1], 0, 1))))


def bilinear(texels: Array, channels: int, start: Array | int, size: tuple[Real, Real], place: Pair) -> list[Array]:
    """Each channel of an image that has a border of one texel. `place` runs from 0 to 1, right and down."""
    # A lane with no hit may bring NaN, and must still read within the image.
    x, y = (jnp.where(abs(p - 0.5) <= 0.5, p, 0.0) * side + 0.5 for p, side in zip(place, size, strict=True))
    left, top = jnp.floor(x), jnp.floor(y)
    stride = jnp.asarray(size[0]).astype(jnp.int32) + 2
    first = (start + top.astype(jnp.int32) * stride + left.astype(jnp.int32)) * channels

    def along(index: Array) -> Array:
        pair = lax.dynamic_slice(texels, [index], [2 * channels], allow_negative_indices=False)
        return pair[:channels] + (pair[channels:] - pair[:channels]) * (x - left)

    upper, lower = along(first), along(first + stride * channels)
    return list(upper + (lower - upper) * (y - top))
