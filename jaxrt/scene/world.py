"""Everything that a path can meet. A part that the scene lacks is None, and is never traced."""

from dataclasses import replace

from jax import Array

from jaxrt.core.record import record, static
from jaxrt.core.tables import take
from jaxrt.core.vector import Vec
from jaxrt.geometry.aggregate import Aggregate, Hit
from jaxrt.scene.bsdfs import Surface
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.materials import Materials
from jaxrt.scene.photon_source import PhotonSource
from jaxrt.scene.sky import Sky

Colors = tuple[Vec, Vec]  # each material's colour, and its checker's other one


@record
class Objects:
    geometry: Aggregate
    materials: Materials
    material_of_shape: Array
    textured: tuple[int, ...] = static()  # the shapes that need texture coordinates

    def shade(self, hit: Hit) -> tuple[Array, Surface]:
        """The material's row, and its values at the hit."""
        material, uv = take(self.material_of_shape, hit.shape), None
        if self.textured:
            uv = self.geometry.shapes.dispatch(hit.shape, lambda shape: shape.uv(hit.point), self.textured)
        return material, self.materials.surface(material, hit.front, uv)


@record
class World:
    objects: Objects | None
    lights: LightSet | None
    sky: Sky | None
    photons: PhotonSource | None
    max_bounces: Array

    @property
    def colors(self) -> Colors:
        assert self.objects
        return self.objects.materials.color, self.objects.materials.checker.odd

    def with_colors(self, colors: Colors) -> "World":
        assert self.objects
        old = self.objects.materials
        new = replace(old, color=colors[0], checker=replace(old.checker, odd=colors[1]))
        return replace(self, objects=replace(self.objects, materials=new))
