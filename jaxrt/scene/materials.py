"""The scene's materials: one table, sorted by kind, and masked selects between the kinds."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select, static
from jaxrt.core.tables import take
from jaxrt.core.vector import Pair, Vec
from jaxrt.scene.bsdfs import BSDF, Diffuse, Glass, Plastic, Response, Scatter, Surface
from jaxrt.scene.textures import Checker

R = TypeVar("R")


@record
class Materials:
    color: Vec  # radiance, in an emissive row
    alpha: Array
    ior: Array
    mean_transmittance: Array
    two_sided: Array
    dispersion: Array  # n_F - n_C
    sharp: Array  # 1 for rough glass or metal that is smooth enough for photons to treat as a caster
    checker: Checker
    image: Array  # its row in the atlas, or -1 to take a mesh's own colours
    tiling: Pair  # the image's repeats for each unit of u and v
    checkered: tuple[int, ...] = static()
    dispersive: bool = static()
    kinds: tuple[tuple[BSDF, range], ...] = static()  # each with its rows
    emissive: range = static()  # the last rows

    def surface(self, index: Array, front: Array, uv: Pair | None, paint: Vec | None) -> Surface:
        def column(values: Array, used: Callable[[BSDF], bool]) -> Array:
            return take(values, index, [i for kind, rows in self.kinds if used(kind) for i in rows] or [0])

        color = take(self.color, index)
        if uv is not None and self.checkered:
            checker = take(self.checker, index, self.checkered)
            color = select(take(self.checker.u_scale, index) > 0, checker.color(color, uv), color)
        return Surface(
            color=color * paint if paint else color,
            alpha=column(self.alpha, lambda kind: getattr(kind, "rough", False)),
            ior=column(self.ior, lambda kind: isinstance(kind, Glass | Plastic)),
            mean_transmittance=column(self.mean_transmittance, lambda kind: isinstance(kind, Plastic)),
            front=front,
        )

    def scatters(self, index: Array) -> Array:
        return index < self.emissive.start

    def emits(self, index: Array, front: Array) -> Array:
        if not self.emissive:
            return jnp.bool_(False)
        return ~self.scatters(index) & (front | (take(self.two_sided, index, self.emissive) > 0))

    def dispersion_of(self, index: Array) -> Array:
        return take(self.dispersion, index)

    def nearly_smooth(self, index: Array) -> Array:
        if not any(getattr(kind, "rough", False) for kind, _ in self.kinds):
            return jnp.bool_(False)
        return take(self.sharp, index) > 0

    def casts(self, index: Array) -> Array:
        """Whether it has a sharp lobe, which can carry a caustic on."""
        return self._dispatch(index, lambda kind: jnp.bool_(not getattr(kind, "rough", True))) | self.nearly_smooth(
            index
        )

    def receives(self, index: Array) -> Array:
        """Whether it has a lobe that `evaluate` sees, on which a caustic can show."""
        return self._dispatch(
            index, lambda kind: jnp.bool_(isinstance(kind, Diffuse | Plastic) or getattr(kind, "rough", False))
        )

    def matte(self, index: Array) -> Array:
        """Whether it has a lobe that is sampled by `cosine_hemisphere`."""
        return self._dispatch(index, lambda kind: jnp.bool_(isinstance(kind, Diffuse | Plastic)))

    def evaluate(self, index: Array, surface: Surface, wo: Vec, wi: Vec) -> Response:
        return self._dispatch(index, lambda kind: kind.evaluate(surface, wo, wi))

    def sample(self, index: Array, surface: Surface, wo: Vec, u_lobe: Array, u: Pair) -> Scatter:
        return self._dispatch(index, lambda kind: kind.sample(surface, wo, u_lobe, u))

    def _dispatch(self, index: Array, method: Callable[[BSDF], R]) -> R:
        result = method(self.kinds[0][0])
        for kind, rows in self.kinds[1:]:
            result = select(index >= rows.start, method(kind), result)
        return result
