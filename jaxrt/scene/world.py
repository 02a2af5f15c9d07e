"""Everything that a path can meet. A part that the scene lacks is None, and is never traced."""

from jax import Array

from jaxrt.core.record import record, static
from jaxrt.core.tables import take
from jaxrt.geometry.aggregate import Aggregate, Hit
from jaxrt.scene.bsdfs import Surface
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.materials import Materials
from jaxrt.scene.sky import Sky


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
    max_bounces: Array
