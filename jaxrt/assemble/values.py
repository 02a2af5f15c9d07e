"""A scene's numbers by key, and arithmetic that works on them whether or not they are traced."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrt.assemble.assets import Assets
from jaxrt.config import schema
from jaxrt.config.layout import Layout, Slot
from jaxrt.core.record import record, static
from jaxrt.core.vector import Frame, Vec

T = TypeVar("T")
Numbers = Any  # a NumPy or JAX array


class _EitherNumpy:
    """NumPy where it can be, which needs no compiling and keeps float64; JAX where a value is traced."""

    def __getattr__(self, name: str) -> Callable[..., Numbers]:
        def call(*arguments: Any, **options: Any) -> Numbers:
            traced = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(arguments))
            return getattr(jnp if traced else np, name)(*arguments, **options)

        return call


xp = _EitherNumpy()


@record
class Values:
    layout: Layout = static()
    numbers: Numbers
    counts: Mapping[str, Numbers]
    traced: Mapping[str, Numbers]  # by key; these take the place of what the others hold
    assets: Assets

    @property
    def spec(self) -> schema.SceneSpec:
        """The scene, with a slot to pass to `one` or `column` in place of each number."""
        return self.layout.skeleton

    def one(self, slot: Any) -> Numbers:
        return self.traced[slot.key] if slot.key in self.traced else slot.read(self.numbers)

    def optional(self, slot: Any, absent: Any = None) -> Numbers:
        return self.one(slot) if slot else absent

    def count(self, key: str) -> Numbers:
        return self.traced.get(key, self.counts[key])

    def changed(self, values: Mapping[str, Numbers]) -> "Values":
        """With other numbers at these keys, unchecked."""
        return replace(self, traced={**self.traced, **values})

    def column(self, slots: Iterable[Any], absent: float = 0.0, shape: tuple[int, ...] = ()) -> Numbers:
        """A row for each slot, and `absent` for each None. `shape` is a row's, in case all are None."""
        slots = list(slots)
        shape = next((slot.shape for slot in slots if isinstance(slot, Slot)), shape)
        starts = np.array([slot.start if slot else -1 for slot in slots]).reshape(-1, *(1 for _ in shape))
        column = xp.where(starts >= 0, self.numbers[starts + np.arange(shape[0] if shape else 1)], absent)
        rows = np.arange(len(slots)).reshape(starts.shape)
        for row, slot in enumerate(slots):
            if slot and slot.key in self.traced:
                column = xp.where(rows == row, self.traced[slot.key], column)
        return column

    def is_rough(self, slot: Any) -> bool:
        return slot.key in self.layout.rough or slot.key in self.traced

    def places(self, slots: Iterable[Any]) -> Numbers:
        return self.column(slots) - self.origin

    @cached_property
    def origin(self) -> Numbers:
        """The renderer's own origin: at the smallest shape, since float32 is finest near zero."""
        places, sizes = [], []
        for kind, place, size in _BOUNDED:
            if shapes := [shape for shape in self.spec.objects.values() if isinstance(shape, kind)]:
                places.append(self.column(getattr(shape, place) for shape in shapes))
                sizes.append(abs(self.column(getattr(shape, size) for shape in shapes)).reshape(len(shapes), -1).max(1))
        if meshes := [shape for shape in self.spec.objects.values() if isinstance(shape, schema.Mesh)]:
            center, _, half_size = self.placed(meshes)
            places.append(center)
            sizes.append(half_size.max(1))
        if not places:
            return self.one(self.spec.camera.position)
        return xp.take(xp.concatenate(places), xp.argmin(xp.concatenate(sizes)), axis=0)

    def placed(self, meshes: Sequence[schema.Mesh]) -> tuple[Numbers, Numbers, Numbers]:
        """Each mesh's box: its centre in the scene file's space, its axes and its half size."""
        files, rows = self.assets.meshes, self.assets.mesh_rows(meshes)
        assert files
        scale, axes = self.column(mesh.scale for mesh in meshes), rotated_axes(self.column(m.rotate for m in meshes))
        center = ((files.center[np.array(rows)] * scale)[..., None] * axes).sum(1)
        return center + self.column(mesh.translate for mesh in meshes), axes, files.half_size[np.array(rows)] * scale


_BOUNDED = ((schema.Sphere, "center", "radius"), (schema.Quad, "corner", "edge_u"), (schema.Box, "center", "size"))


def rotated_axes(degrees: Numbers) -> Numbers:
    """Where x, y and z point after turns about the world's x, then y, then z: (rows, axis, component)."""
    angles, axes = xp.radians(degrees), np.eye(3)
    for i, pivot in enumerate(np.eye(3)):
        cos, sin = xp.cos(angles[:, i, None, None]), xp.sin(angles[:, i, None, None])
        axes = axes * cos + cross(pivot, axes) * sin + axes * pivot * (1 - cos)
    return axes


def dot(a: Numbers, b: Numbers) -> Numbers:
    return (a * b).sum(-1)


def norm(v: Numbers) -> Numbers:
    return dot(v, v) ** 0.5


def unit(v: Numbers) -> Numbers:
    return v / norm(v)[..., None]


def cross(a: Numbers, b: Numbers) -> Numbers:
    after, before = np.array([1, 2, 0]), np.array([2, 0, 1])
    return a[..., after] * b[..., before] - a[..., before] * b[..., after]


def vec(v: Numbers) -> Vec:
    return Vec(v[..., 0], v[..., 1], v[..., 2])


def stacked(v: Vec) -> Numbers:
    return xp.stack([v.x, v.y, v.z], axis=-1)


def frame(axes: Numbers) -> Frame:
    return Frame(vec(axes[..., 0, :]), vec(axes[..., 1, :]), vec(axes[..., 2, :]))


def single_precision(tree: T) -> T:
    def narrow(leaf: Numbers) -> Numbers:
        leaf = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
        single = np.float32 if leaf.dtype.kind == "f" else np.int32
        return leaf if leaf.dtype == single else leaf.astype(single)

    return jax.tree.map(narrow, tree)
