"""Orders the shapes by kind, and links them to their materials and lights."""

from itertools import groupby

from jaxrt.assemble.hierarchy import build_hierarchy
from jaxrt.assemble.lights import build_lights, build_sky
from jaxrt.assemble.materials import build_materials
from jaxrt.assemble.photons import build_photon_source
from jaxrt.assemble.shapes import build_boxes, build_instances, build_planes, build_quads, build_spheres
from jaxrt.assemble.values import Values, single_precision, xp
from jaxrt.config import schema
from jaxrt.core.tables import Catalog
from jaxrt.geometry.aggregate import TIE, Aggregate
from jaxrt.scene.world import Objects, World

_BUILDERS = {
    schema.Sphere: build_spheres,
    schema.Plane: build_planes,
    schema.Quad: build_quads,
    schema.Box: build_boxes,
    schema.Mesh: build_instances,
}
# Where surfaces coincide, a lamp shows over its ceiling, and a floor through the glass that stands on it.
_HANDICAP = {"emissive": 1 - TIE, "glass": 1 + TIE}


def shapes_by_row(spec: schema.SceneSpec) -> dict[str, schema.Shape]:
    return {name: shape for kind in _BUILDERS for name, shape in spec.objects.items() if isinstance(shape, kind)}


def build_world(values: Values) -> World:
    spec, max_bounces = values.spec, values.count("render.max_bounces")
    if not spec.objects:
        return single_precision(World(None, None, build_sky(values), None, max_bounces))

    shapes = shapes_by_row(spec)
    kinds = [list(group) for _, group in groupby(shapes.values(), type)]
    tables = [_BUILDERS[type(group[0])](values, group) for group in kinds]
    used = [spec.material_of(shape) for shape in shapes.values()]
    casters = values.layout.caustics.casters if values.layout.caustics else ()
    materials, material_of_shape = build_materials(values, used, [spec.material_of(shapes[name]) for name in casters])
    objects = Objects(
        geometry=Aggregate(
            Catalog(tuple(tables)),
            xp.asarray([_HANDICAP.get(m.type, 1.0) for m in used]),
            build_hierarchy(values, kinds),
        ),
        materials=materials,
        material_of_shape=xp.asarray(material_of_shape),
        atlas=values.assets.atlas,
        textured=tuple(i for i, m in enumerate(used) if isinstance(getattr(m, "color", None), schema.Texture)),
    )
    lights, light_keys = build_lights(values, shapes, used)
    photons = build_photon_source(values, shapes, light_keys)
    return single_precision(World(objects, lights, build_sky(values), photons, max_bounces))
