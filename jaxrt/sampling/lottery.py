"""Drawing from a long list of weights with one lookup: each item holds tickets, in proportion to its weight.

Tickets lie in the items' order, so well-spread numbers draw well-spread items, as an alias table's would not.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.core.record import record, resident, static
from jaxrt.core.tables import read
from jaxrt.core.vector import Pair, Real


def deal(weights: np.ndarray, tickets: int) -> np.ndarray:
    """How many each item holds. Rounding is carried on from one to the next, so the total is exact."""
    running = np.cumsum(weights, dtype=float)
    return np.diff(np.rint(running * (tickets / running[-1])).astype(np.int32), prepend=np.int32(0))


def draw(tickets: Real, u: Array) -> tuple[Array, Array]:
    """A ticket's number, and what is left of `u`."""
    scaled = u * tickets
    number = jnp.minimum(jnp.floor(scaled), tickets - 1)
    return number.astype(jnp.int32), scaled - number


@record
class Raster:
    """A lottery over a picture's pixels."""

    tickets: Array  # each is row << 16 | column
    size: tuple[int, int] = static()

    @staticmethod
    def of(weights: np.ndarray, tickets: int, bands: int) -> tuple["Raster", np.ndarray]:
        """Also the tickets that each pixel holds. They run along `bands` bands, so that near ones are near pixels."""
        height, width = weights.shape
        rows = -(-height // bands)
        names = np.arange(rows * bands, dtype=np.int32)[:, None] << 16 | np.arange(width, dtype=np.int32)
        padded = np.pad(weights, [(0, rows * bands - height), (0, 0)])
        names, padded = (table.reshape(bands, rows, width).swapaxes(1, 2).ravel() for table in (names, padded))
        held = deal(padded, tickets)
        by_pixel = held.reshape(bands, width, rows).swapaxes(1, 2).reshape(-1, width)[:height]
        return Raster(resident(np.repeat(names, held)), (width, height)), by_pixel

    def draw(self, u: Pair) -> tuple[Pair, Pair]:
        """A column and row, and two more uniform numbers."""
        ticket, (strip, rest) = read(self.tickets, draw(self.tickets.size, u[0])[0]), draw(2**10, u[1])
        pixel = (ticket & 0xFFFF).astype(jnp.float32), (ticket >> 16).astype(jnp.float32)
        return pixel, ((strip.astype(jnp.float32) + 0.5) * 2.0**-10, rest)
