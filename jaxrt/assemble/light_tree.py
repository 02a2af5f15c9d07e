"""The tree over many lights: each level halves its clusters along their longest side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxrt.assemble.values import Numbers, dot, stacked, vec, xp
from jaxrt.core.tables import length
from jaxrt.core.vector import ZERO
from jaxrt.scene.light_tree import Cluster, LightTree

MOST_WEIGHED = 24  # up to here, weighing every light at every bounce is as quick, and chooses better


def build_light_tree(tables: Sequence[Any], brightness: Numbers) -> LightTree | None:
    count = len(brightness)
    if count <= MOST_WEIGHED:
        return None
    center, spread, strength, distant = (xp.concatenate(parts) for parts in zip(*map(_columns, tables), strict=True))
    size = 1 << (count - 1).bit_length()
    order: Any = np.arange(size)  # past `count`, dark copies that fill the tree
    for level in range(size.bit_length() - 1):
        groups = order.reshape(2**level, -1)
        points = xp.take(center, groups % count, axis=0)
        longest = (points.max(1) - points.min(1)).argmax(1)
        along = xp.take_along_axis(points, longest[:, None, None], axis=2)[..., 0]
        order = xp.take_along_axis(groups, xp.argsort(along, axis=1), axis=1).ravel()

    light: Any = order % count
    center, spread = xp.take(center, light, axis=0), xp.take(spread, light)
    strength, distant = (xp.take(column * brightness, light) * (order < count) for column in (strength, distant))
    levels = []
    for level in (0, *range(size.bit_length())):  # row 0 is not used
        own, points = strength.reshape(2**level, -1), center.reshape(2**level, -1, 3)
        weights = own / xp.maximum(own.sum(1, keepdims=True), 1e-30)
        middle = (points * weights[..., None]).sum(1)
        offsets = points - middle[:, None]
        scatter = ((dot(offsets, offsets) + spread.reshape(own.shape)) * weights).sum(1)
        levels.append((middle, xp.maximum(scatter, 1e-12), own.sum(1), distant.reshape(own.shape).sum(1)))
    center, spread, strength, distant = (xp.concatenate(parts) for parts in zip(*levels, strict=True))
    any_distant = any(table.outline() is None for table in tables)
    return LightTree(Cluster(vec(center), spread, strength, distant if any_distant else None), light)


def _columns(table: Any) -> tuple[Numbers, ...]:
    zeros, outline = np.zeros(length(table)), table.outline()
    if outline is None:
        return np.zeros((len(zeros), 3)), zeros, zeros, zeros + table.reach(ZERO)
    return stacked(outline.center), zeros + outline.spread, zeros + outline.strength, zeros
