"""Orders the shapes by kind, and links them to their materials and lights."""

from jaxrt.assemble.lights import build_lights, build_sky
from jaxrt.assemble.materials import build_materials
from jaxrt.assemble.shapes import build_boxes, build_planes, build_quads, build_spheres
from jaxrt.assemble.values import Values, single_precision, xp
from jaxrt.config import schema
from jaxrt.core.tables import Catalog
from jaxrt.geometry.aggregate import TIE, Aggregate
from jaxrt.geometry.shapes import Shape
from jaxrt.scene.world import Objects, World

_BUILDERS = {
    schema.Sphere: build_spheres,
    schema.Plane: build_planes,
    schema.Quad: build_quads,
    schema.Box: build_boxes,
}
# Where surfaces coincide, a lamp shows over its ceiling, and a floor through the glass that stands on it.
_HANDICAP = {"emissive": 1 - TIE, "glass": 1 + TIE}


def build_world(values: Values) -> World:
    spec, max_bounces = values.spec, values.count("render.max_bounces")
    if not spec.objects:
        return single_precision(World(None, None, build_sky(values), max_bounces))

    def material(shape: schema.Shape) -> schema.Material:
        return spec.materials[shape.material] if isinstance(shape.material, str) else shape.material

    shapes: list[schema.Shape] = []
    tables: list[Shape] = []
    for kind, build in _BUILDERS.items():
        if specs := [shape for shape in spec.objects.values() if isinstance(shape, kind)]:
            tables.append(build(values, specs))
            shapes += specs
    used = [material(shape) for shape in shapes]
    materials, material_of_shape = build_materials(values, used)
    objects = Objects(
        geometry=Aggregate(Catalog(tuple(tables)), xp.asarray([_HANDICAP.get(m.type, 1.0) for m in used])),
        materials=materials,
        material_of_shape=xp.asarray(material_of_shape),
        textured=tuple(i for i, m in enumerate(used) if isinstance(getattr(m, "color", None), schema.Checker)),
    )
    return single_precision(World(objects, build_lights(values, shapes, used), build_sky(values), max_bounces))
