"""What a scene takes from files. Each is read once, when the scene is loaded, and is then part of the scene."""

from collections.abc import Callable
from typing import Any, TypeVar

from jaxrt.assemble.images import build_atlas, build_panorama
from jaxrt.assemble.meshes import Meshes, MeshUse, join_meshes, prepare_mesh
from jaxrt.config import schema
from jaxrt.config.document import Document
from jaxrt.core.record import record, static
from jaxrt.errors import InputError
from jaxrt.io.reading import read_picture
from jaxrt.scene.sky import Panorama
from jaxrt.scene.textures import Atlas

T = TypeVar("T")


@record
class Assets:
    meshes: Meshes | None = None
    atlas: Atlas | None = None
    panorama: Panorama | None = None
    sunny: bool = static(False)  # whether much of the panorama's light comes from a sun
    mesh_uses: tuple[MeshUse, ...] = static(())
    images: tuple[str, ...] = static(())  # the atlas's rows, from 1; the meshes' own textures follow
    sky: str | None = static(None)

    def mesh_rows(self, shapes: Any) -> list[int]:
        rows = {(use.file, use.smooth): row for row, use in enumerate(self.mesh_uses)}
        return [rows[shape.file, shape.smooth] for shape in shapes]


def load_assets(spec: schema.SceneSpec, source: Document, known: Assets) -> Assets:
    """Reads only the kinds of file in which the scene differs from the one that has `known`."""
    keys: dict[str | None, tuple[str, ...]] = {}  # the first that names each file
    uses: dict[tuple[str, bool], MeshUse] = {}
    images: dict[str, None] = {}
    for name, shape in spec.objects.items():
        material = spec.material_of(shape)
        color = getattr(material, "color", None)
        if isinstance(color, schema.ImageTexture):
            owner = ("materials", shape.material) if isinstance(shape.material, str) else ("objects", name, "material")
            keys.setdefault(color.file, (*owner, "color", "file"))
            images[color.file] = None
        if isinstance(shape, schema.Mesh):
            keys.setdefault(shape.file, ("objects", name, "file"))
            mapped = isinstance(color, schema.Checker | schema.ImageTexture)
            needs = mapped, isinstance(color, schema.MeshColors), isinstance(material, schema.Emissive)
            earlier = uses.get(mesh := (shape.file, shape.smooth), (*mesh, *needs))[2:]
            uses[mesh] = MeshUse(*mesh, *(a or b for a, b in zip(needs, earlier, strict=True)))
    sky = spec.environment.file if isinstance(spec.environment, schema.ImageSky) else None
    keys.setdefault(sky, ("environment", "file"))

    def at_key(file: str, work: Callable[[], T]) -> T:
        try:
            return work()
        except InputError as error:
            raise InputError(*(source.fault(keys[file], str(fault)) for fault in error.faults)) from None

    meshes, atlas, panorama, sunny = known.meshes, known.atlas, known.panorama, known.sunny
    if (tuple(uses.values()), tuple(images)) != (known.mesh_uses, known.images):
        pictures = [at_key(file, lambda file=file: read_picture(file)) for file in images]
        prepared = [at_key(use.file, lambda use=use: prepare_mesh(use)) for use in uses.values()]
        meshes = join_meshes(prepared, first_image=1 + len(pictures)) if prepared else None
        pictures += [texture for mesh in prepared for texture in mesh.textures]
        atlas = build_atlas(pictures) if pictures else None
    if sky != known.sky:
        panorama, sunlight = at_key(sky, lambda: build_panorama(read_picture(sky))) if sky else (None, 0.0)
        sunny = sunlight > 0.2
    return Assets(meshes, atlas, panorama, sunny, tuple(uses.values()), tuple(images), sky)
