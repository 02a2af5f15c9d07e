"""Whether the shapes get a BVH, and building it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from jaxrt.assemble.motion import exposure_span, moves, pivots, velocities
from jaxrt.assemble.shapes import extents
from jaxrt.assemble.values import Numbers, Values, norm, vec, xp
from jaxrt.config import schema
from jaxrt.core.record import is_traced, resident
from jaxrt.geometry.aggregate import TIE, Hierarchy
from jaxrt.geometry.bvh import Bvh
from jaxrt.geometry.bvh_build import WIDTH, build_tree

# The time for a ray to test one shape of a flat list, and to walk a BVH, in units of a sphere's test.
_COSTS = {schema.Sphere: 1.0, schema.Quad: 1.3, schema.Box: 3.0, schema.Mesh: 12.0}
WALK_COST = 100.0


def build_hierarchy(values: Values, kinds: Sequence[Sequence[schema.Shape]]) -> Hierarchy | None:
    """`kinds` has the shapes of each table. Short tables stay flat, such as a floor among many balls."""
    costs = [_COSTS.get(type(shapes[0]), 0) * len(shapes) for shapes in kinds]
    nested = tuple(number for number, cost in enumerate(costs) if cost > WALK_COST / 8)
    if sum(costs[number] for number in nested) <= WALK_COST:
        return None
    starts = np.cumsum([0, *map(len, kinds)])
    rows = np.concatenate([np.arange(starts[number], starts[number + 1]) for number in nested]).astype(np.int32)
    low, high = _swept_boxes(values, [shape for number in nested for shape in kinds[number]])
    boxes = xp.stack([low.T, high.T]).astype(np.float32)
    if is_traced(boxes):
        shapes = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in _blank(len(rows))]
        arrays = jax.pure_callback(_padded_tree, shapes, jax.lax.stop_gradient(boxes), rows, vmap_method="sequential")
    else:
        arrays = _remembered(np.asarray(boxes).tobytes(), rows.tobytes())
    return Hierarchy(Bvh(*arrays), (vec(low.min(0)), vec(high.max(0))), nested)


def _swept_boxes(values: Values, shapes: Sequence[schema.Shape]) -> tuple[Numbers, Numbers]:
    center, half, radius, _ = extents(values, shapes)
    travel = 0.0
    if any(map(moves, shapes)):
        spins, pivot = np.array([[bool(getattr(shape, "spin", None))] for shape in shapes]), pivots(values, shapes)
        center, half = xp.where(spins, pivot, center), xp.where(spins, (radius + norm(center - pivot))[:, None], half)
        travel = velocities(values, shapes) * exposure_span(values) / 2
    center, half = center + travel, half + abs(travel)
    half = half + 2 * TIE * (abs(center) + half).max(1, keepdims=True)
    return center - half, center + half


def _blank(count: int) -> list[np.ndarray]:
    """Room for any tree over that many shapes, so that moving them never recompiles."""
    return [np.zeros((count, 2, 3, WIDTH), np.float32), np.zeros((count, 8, WIDTH), np.int32)]


def _padded_tree(boxes: Any, rows: Any) -> list[np.ndarray]:
    (low, high), rows = np.nan_to_num(np.asarray(boxes), posinf=0, neginf=0), np.asarray(rows)
    tree, arrays = build_tree(low, high, leaf_size=1), _blank(len(rows))
    for array, used in zip(arrays, (tree.boxes, tree.renumbered(0, rows[tree.leaves[:, 0]])), strict=True):
        array[: len(used)] = used
    return arrays


@lru_cache(maxsize=4)
def _remembered(boxes: bytes, rows: bytes) -> list[jax.Array]:
    """Most changes to a scene leave its shapes where they were."""
    return resident(_padded_tree(np.frombuffer(boxes, np.float32).reshape(2, 3, -1), np.frombuffer(rows, np.int32)))
