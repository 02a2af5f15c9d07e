"""Drawing from a long list of weights with one lookup: each item holds tickets, in proportion to its weight.

Tickets lie in the items' order, so well-spread numbers draw well-spread items, as an alias table's would not.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.core.vector import Real


def deal(weights: np.ndarray, tickets: int) -> np.ndarray:
    """How many each item holds. Rounding is carried on from one to the next, so the total is exact."""
    running = np.cumsum(weights, dtype=float)
    return np.diff(np.rint(running * (tickets / running[-1])).astype(np.int32), prepend=np.int32(0))


def draw(tickets: Real, u: Array) -> tuple[Array, Array]:
    """A ticket's number, and what is left of `u`."""
    scaled = u * tickets
    number = jnp.minimum(jnp.floor(scaled), tickets - 1)
    return number.astype(jnp.int32), scaled - number
