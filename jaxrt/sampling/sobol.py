"""Owen-scrambled Sobol points, computed with shifts and multiplies (after Burley, 2020).

Each pair of dimensions is the first two of Sobol's sequence, with an order and a scramble of its
own. A number depends only on (seed, pixel, sample, dimension), never on which lane asked for it.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.core.record import record
from jaxrt.core.vector import Pair

u32 = np.uint32


def mix(x: Array) -> Array:
    """A 32-bit hash that is a bijection; the constants are from Wellons's search."""
    x = (x ^ (x >> 16)) * u32(0x21F0AAAD)
    x = (x ^ (x >> 15)) * u32(0x735A2D97)
    return x ^ (x >> 15)


def pixel_key(seed: Array, pixel: Array) -> Array:
    return mix(mix(pixel.astype(u32)) + mix(seed.astype(u32) + u32(0x9E3779B9)))


@record
class Sampler:
    key: Array  # from `pixel_key`
    index: Array  # the sample's number within its pixel

    def pair(self, dimension: Array | int) -> Pair:
        """Two numbers in (0, 1), stratified together over any aligned power-of-two run of samples."""
        key = mix(self.key + (jnp.asarray(dimension).astype(u32) + 1) * u32(0x9E3779B9))
        index = _reverse(_scramble(_reverse(self.index.astype(u32)), key))
        x_key = mix(key)
        return _fraction(_scramble(index, x_key)), _fraction(_scramble(_pascal(index), mix(x_key)))


def _scramble(x: Array, key: Array) -> Array:
    """Flip each bit by a hash of the bits below it (Laine and Karras's method, Vegdahl's constants)."""
    x = x ^ x * u32(0x3D20ADEA)
    x = (x + key) * (key >> 16 | 1)
    x = x ^ x * u32(0x05526C56)
    return x ^ x * u32(0x53A22864)


def _pascal(x: Array) -> Array:
    """Multiply the bits by Pascal's triangle modulo 2, the matrix of Sobol's second dimension."""
    for shift, mask in _BUTTERFLY:
        x = x ^ (x >> shift) & mask
    return x


def _reverse(x: Array) -> Array:
    for shift, mask in _BUTTERFLY:
        x = (x >> shift) & mask | (x & mask) << shift
    return x


def _fraction(reversed_bits: Array) -> Array:
    """The middle of one of 2²³ equal cells, so never 0 or 1."""
    return (_reverse(reversed_bits) >> 8 | 1).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


_BUTTERFLY = [(1 << level, u32(0xFFFFFFFF // (2 ** (1 << level) + 1))) for level in range(5)]
