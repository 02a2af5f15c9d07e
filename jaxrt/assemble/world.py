"""Orders the shapes by kind, and links them to their materials and lights."""

from collections.abc import Sequence

from jaxrt.assemble.hierarchy import build_hierarchy
from jaxrt.assemble.lights import build_lights, build_sky
from jaxrt.assemble.materials import build_materials
from jaxrt.assemble.motion import build_motion, in_motion, moves
from jaxrt.assemble.photons import build_photon_source
from jaxrt.assemble.shapes import (
    build_boxes,
    build_instances,
    build_planes,
    build_quads,
    build_relief,
    build_spheres,
    by_table,
)
from jaxrt.assemble.values import Values, single_precision, xp
from jaxrt.config import schema
from jaxrt.core.tables import Catalog
from jaxrt.geometry.aggregate import TIE, Aggregate
from jaxrt.scene.textures import Photograph
from jaxrt.scene.world import Objects, World

_BUILDERS = {
    schema.Sphere: build_spheres,
    schema.Plane: build_planes,
    schema.Quad: build_quads,
    schema.Box: build_boxes,
    schema.RGBD: build_relief,
    schema.Mesh: build_instances,
}
# Where surfaces coincide, a lamp shows over its ceiling, and a floor through the glass that stands on it.
_HANDICAP = {"emissive": 1 - TIE, "glass": 1 + TIE}


def shapes_by_row(spec: schema.SceneSpec) -> dict[str, schema.Shape]:
    order = {kind: number for number, kind in enumerate(_BUILDERS)}
    return dict(sorted(spec.objects.items(), key=lambda item: (order[type(item[1])], moves(item[1]))))


def build_geometry(values: Values, shapes: Sequence[schema.Shape]) -> Aggregate:
    groups = by_table(shapes)
    return Aggregate(
        shapes=Catalog(tuple(in_motion(values, _BUILDERS[type(group[0])](values, group), group) for group in groups)),
        handicap=xp.asarray([_HANDICAP.get(values.spec.material_of(shape).type, 1.0) for shape in shapes]),
        hierarchy=build_hierarchy(values, groups),
        motion=build_motion(values, shapes) if any(map(moves, shapes)) else None,
    )


def build_world(values: Values) -> World:
    spec, max_bounces = values.spec, values.count("render.max_bounces")
    if not spec.objects:
        return single_precision(World(None, None, build_sky(values), None, max_bounces))

    shapes = shapes_by_row(spec)
    used = [spec.material_of(shape) for shape in shapes.values()]
    casters = values.layout.caustics.casters if values.layout.caustics else ()
    materials, material_of_shape = build_materials(values, used, [spec.material_of(shapes[name]) for name in casters])
    photo, photos = values.assets.photo, [i for i, shape in enumerate(shapes.values()) if type(shape) is schema.RGBD]
    objects = Objects(
        geometry=build_geometry(values, list(shapes.values())),
        materials=materials,
        material_of_shape=xp.asarray(material_of_shape),
        atlas=values.assets.atlas,
        photo=photo and Photograph(photo.texels, photo.size, photos[0]),
        textured=tuple(
            sorted((*(i for i, m in enumerate(used) if isinstance(getattr(m, "color", None), schema.Texture)), *photos))
        ),
    )
    lights, light_keys = build_lights(values, shapes, used)
    photons = build_photon_source(values, shapes, light_keys)
    return single_precision(World(objects, lights, build_sky(values), photons, max_bounces))
