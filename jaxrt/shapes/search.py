"""The search of all of a scene's shapes along one ray."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxrt.accel.bvh import Bvh, Nearest
from jaxrt.core.arrays import AnyArray
from jaxrt.core.motion import posed
from jaxrt.core.record import record, static
from jaxrt.core.tables import Catalog, Index, row
from jaxrt.core.vector import Ray, Vec
from jaxrt.shapes.lockstep import search_in_step
from jaxrt.shapes.shape import MISS
from jaxrt.xla.control import branch
from jaxrt.xla.target import for_cpu

TIE = 2.0**-18  # surfaces whose distances differ by less than this fraction count as coincident
SHORT_LIST = 24


@record
class Hierarchy:
    """A BVH whose leaves are rows of the shapes."""

    bvh: Bvh
    bounds: tuple[Vec, Vec]
    tables: tuple[int, ...] = static()  # those that it holds; every ray tests the rest


@record
class Filter:
    """The shapes that one ray passes through. A Python value costs nothing where the loop over shapes is unrolled."""

    shape: Index | None = None
    all_but_clear: Array | bool = False


@record
class Searchable:
    shapes: Catalog[Any]  # a table for each kind of `Shape`, with meshes last; any may be `Moving`
    tie_bias: AnyArray  # each shape's factor on distance, within TIE of 1: it settles coincident surfaces
    is_clear: AnyArray  # 1 for each shape of smooth glass
    clear: frozenset[int] = static()  # their rows
    hierarchy: Hierarchy | None
    time: Array | None  # one ray's

    @property
    def meshes(self) -> range:
        """Their rows."""
        starts = (rows.start for table, rows in self.shapes.spans() if posed(table, None).has_faces)
        return range(next(starts, len(self.shapes)), len(self.shapes))

    @property
    def nested(self) -> tuple[int, ...]:
        return self.hierarchy.tables if self.hierarchy else ()

    @property
    def walks(self) -> bool:
        """Whether rays walk a BVH, so that it pays to spare those that are not needed, by a `limit` of 0."""
        return bool(self.hierarchy or self.meshes)

    @property
    def is_long_list(self) -> bool:
        """Whether every ray tests so many shapes that it pays to gather the rays that are needed."""
        return not self.walks and len(self.shapes) > SHORT_LIST

    def search(self, ray: Ray, limit: Array, any_hit: bool, skip: Filter) -> Nearest:
        """The nearest hit within `limit`; or with `any_hit`, only a distance that is less if there is one."""
        query, zero = Query(self, ray, limit, any_hit, skip, skip), jnp.int32(0)

        def visit(best: Nearest, own: tuple[Ray, Filter, Any], shape: Any, index: Index) -> Nearest:
            return replace(query, ray=own[0], own=own[1]).visit(best, posed(shape, own[2]), index)

        best = Nearest(limit, zero, zero if self.meshes and not any_hit else None)
        if self.walks and not for_cpu():
            later = [n for n, (_, rows) in enumerate(self.shapes.spans()) if n in self.nested or rows[0] in self.meshes]
            return search_in_step(query, self.shapes.fold(visit, best, (ray, skip, self.time), skip=later))
        best = self.shapes.fold(visit, best, (ray, skip, self.time), skip=self.nested)
        if not self.hierarchy:
            return best
        spans = [span for number, span in enumerate(self.shapes.spans()) if number in self.nested]
        start, visit_leaf = replace(best, distance=query.reach(best)), partial(query.visit_row, spans)
        return self.hierarchy.bvh.search(zero, self.hierarchy.bounds, ray, start, visit_leaf, any_hit)


@dataclass(frozen=True)
class Query:
    """One search, and what it makes of each shape that it comes to."""

    scene: Searchable
    ray: Ray
    limit: Array
    any_hit: bool
    given: Filter
    own: Filter  # `given` as a loop passed it in, where its Python values have become arrays

    def reach(self, best: Nearest, margin: float = 1.0) -> Array:
        """How far it is still worth looking."""
        return jnp.where(best.distance < self.limit, 0.0, self.limit) if self.any_hit else best.distance * margin

    def reach_in_mesh(self, best: Nearest, index: Index) -> Array:
        """A face a little behind the best hit may yet win their tie."""
        farthest, skipped = self.reach(best, 1 + 4 * TIE), self.skips(index)
        return farthest if skipped is False else jnp.where(skipped, 0.0, farthest)

    def record(self, best: Nearest, distance: Array, index: Index, face: Array | None) -> Nearest:
        if self.any_hit:
            return replace(best, distance=jnp.minimum(best.distance, distance))
        return best.or_nearer(Nearest(distance * row(self.scene.tie_bias, index), jnp.int32(index), face))

    def record_face(self, best: Nearest, met: Nearest, farthest: Array, index: Index) -> Nearest:
        return self.record(best, jnp.where(met.distance < farthest, met.distance, MISS), index, met.index)

    def visit(self, best: Nearest, shape: Any, index: Index) -> Nearest:
        if (skipped := self.skips(index)) is True:
            return best
        if shape.has_faces:
            farthest = self.reach_in_mesh(best, index)
            return self.record_face(best, shape.search(self.ray, farthest, self.any_hit), farthest, index)
        distance = shape.intersect(self.ray)
        return self.record(best, distance if skipped is False else jnp.where(skipped, MISS, distance), index, best.face)

    def visit_row(self, spans: list[tuple[Any, range]], index: Array, best: Nearest) -> Nearest:
        """For a row that is in one of these tables."""

        def as_kind(table: Any, rows: range) -> Nearest:
            return self.visit(best, posed(row(table, index - rows.start), self.scene.time), index)

        kind = sum((jnp.int32(index >= rows.start) for _, rows in spans[1:]), jnp.int32(0))
        return branch(jnp.int32(kind), [partial(as_kind, *span) for span in spans])

    def skips(self, index: Index) -> Array | bool:
        given, own, scene = self.given, self.own, self.scene
        shape = given.shape if isinstance(given.shape, int) else own.shape
        skipped = False if shape is None or (isinstance(shape, int) and shape < 0) else shape == index
        if given.all_but_clear is False:
            return skipped
        opaque = index not in scene.clear if isinstance(index, int) else row(scene.is_clear, index) == 0
        if given.all_but_clear is not True and opaque is not False:
            opaque &= own.all_but_clear
        return True if opaque is True or skipped is True else opaque | skipped
