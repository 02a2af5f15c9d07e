"""An aperture that is a picture of how much light each part passes. Its longer side spans the diameter."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.core.arrays import AnyArray, gather, on_device, remembered, repeated, xp
from jaxrt.core.record import record, select
from jaxrt.core.tables import row
from jaxrt.core.vector import Pair
from jaxrt.sampling.distributions import PiecewiseConstant2D, run_lengths, sample_index

SIDE = 256  # a larger picture is averaged down to this many pixels across
ENTRIES = 2**18


@record
class Mask:
    """An `Opening`."""

    distribution: PiecewiseConstant2D
    densities: Array  # of each pixel, row by row
    edges: tuple[Pair, Pair]  # an inverse-CDF table over the steps between pixels: each one's middle and `rim` vector

    def sample(self, u: Pair) -> Pair:
        (column, line), (dx, dy) = self.distribution.sample(u)
        (width, height), pixel = self.distribution.size, 2 / max(self.distribution.size)
        return (column + dx - width / 2) * pixel, (height / 2 - line - dy) * pixel

    def density(self, point: Pair) -> Array:
        (width, height), per_unit = self.distribution.size, max(self.distribution.size) / 2
        x, y = jnp.floor(width / 2 + point[0] * per_unit), jnp.floor(height / 2 - point[1] * per_unit)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return jnp.where(inside, row(self.densities, (y * width + x).astype(jnp.int32)), 0.0)

    def rim(self, u: Pair) -> tuple[Pair, Pair]:
        (x, y), normal = row(self.edges, sample_index(self.edges[0][0].size, u[0])[0])
        along = (u[1] - 0.5) * (2 / max(self.distribution.size))
        return select(normal[0] == 0, (x + along, y), (x, y + along)), normal


def reduced(transmission: AnyArray) -> AnyArray:
    """Each new pixel is the mean over its area."""
    transmission, scale = xp.maximum(transmission, 0), min(SIDE / max(transmission.shape), 1)
    for _ in range(2 * (scale < 1)):
        edges = np.linspace(0, old := len(transmission), max(round(old * scale), 1) + 1)[:, None]
        overlaps = np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0) / edges[1]
        transmission = xp.matmul(overlaps.astype(np.float32), transmission).T
    return transmission


@remembered
def build_mask(transmission: AnyArray) -> Mask:
    distribution, held = PiecewiseConstant2D.of(reduced(transmission), ENTRIES, bands=16)
    (height, width), pixel = held.shape, 2 / max(held.shape)
    padded, edges = xp.pad(held / (ENTRIES * pixel), 1), []
    for steps, (right, up) in ((-xp.diff(padded[1:-1], axis=1), (1, 0)), (xp.diff(padded[:, 1:-1], axis=0), (0, 1))):
        rows, columns = np.indices(steps.shape)
        middle = (columns + up / 2 - width / 2) * pixel, (height / 2 - rows - right / 2) * pixel
        edges.append([column.ravel() for column in (*middle, steps * right, steps * up)])
    x, y, across, up = map(xp.concatenate, zip(*edges, strict=True))
    lengths = run_lengths(abs(across + up), total := ENTRIES // 4 + len(x), every=True)
    share = total / xp.maximum(lengths, 1)
    table = gather(((x, y), (across * share, up * share)), repeated(np.arange(len(x)), lengths, total))
    return Mask(distribution, *on_device((held.ravel() / (ENTRIES * pixel**2), table)))
