"""Everything that a path can meet. A part that the scene lacks is None, and is never traced."""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jaxrt.core.record import record, select, static
from jaxrt.core.tables import read, take
from jaxrt.core.vector import ONE, Pair, Vec
from jaxrt.geometry.aggregate import Aggregate, Hit
from jaxrt.scene.bsdfs import Surface
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.materials import Materials
from jaxrt.scene.photon_source import PhotonSource
from jaxrt.scene.sky import Sky
from jaxrt.scene.textures import Atlas, Photograph

Colors = tuple[Vec, Vec]  # each material's colour, and its checker's other one


@record
class Objects:
    geometry: Aggregate
    materials: Materials
    material_of_shape: Array
    atlas: Atlas | None
    photo: Photograph | None
    textured: tuple[int, ...] = static()  # the shapes that need texture coordinates

    def shade(self, hit: Hit) -> tuple[Array, Surface]:
        """The material's row, and its values at the hit."""
        material = take(self.material_of_shape, hit.shape)
        uv = self.geometry.uv(hit, self.textured) if self.textured else None
        return material, self.materials.surface(material, hit.front, uv, self._paint(hit, material, uv))

    def _paint(self, hit: Hit, material: Array, uv: Pair | None) -> Vec | None:
        """The factor on the material's colour from an image, or from a mesh's own colours."""
        image, triangles, paint = take(self.materials.image, material), self.geometry.triangles, None
        if triangles and hit.facet and triangles.colors is not None:
            own = (image < 0) & (hit.shape >= self.geometry.meshes.start)
            paint = select(own, Vec(*hit.facet.blend(triangles.colors, 3)), ONE)
            if triangles.images is not None:
                image = jnp.where(own, read(triangles.images, hit.facet.face), image)
        if self.atlas and uv:
            across, up = take(self.materials.tiling, material)
            paint = self.atlas.color(jnp.maximum(image, 0), (uv[0] * across, uv[1] * up)) * (paint or ONE)
        if self.photo and uv:
            paint = select(self.is_photo(hit), self.photo.color(uv), paint or ONE)
        return paint

    def is_photo(self, hit: Hit) -> Array:
        return hit.shape == self.photo.shape if self.photo else jnp.bool_(False)


@record
class World:
    objects: Objects | None
    lights: LightSet | None
    sky: Sky | None
    photons: PhotonSource | None
    max_bounces: Array

    def at(self, time: Array | None) -> "World":
        """As one ray finds it."""
        if not (self.objects and self.objects.geometry.motion):
            return self
        objects = replace(self.objects, geometry=replace(self.objects.geometry, time=time))
        return replace(self, objects=objects, lights=self.lights and replace(self.lights, time=time))

    @property
    def colors(self) -> Colors:
        assert self.objects
        return self.objects.materials.color, self.objects.materials.checker.odd

    def with_colors(self, colors: Colors) -> "World":
        assert self.objects
        old = self.objects.materials
        new = replace(old, color=colors[0], checker=replace(old.checker, odd=colors[1]))
        return replace(self, objects=replace(self.objects, materials=new))
