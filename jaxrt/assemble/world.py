"""Orders the shapes by kind, and links them to their materials and lights."""

from typing import Any

from jaxrt.assemble.lights import build_lights, build_sky
from jaxrt.assemble.materials import build_materials
from jaxrt.assemble.shapes import Parallelograms, build_boxes, build_planes, build_quads, build_spheres
from jaxrt.assemble.values import Numbers, Values, single_precision, xp
from jaxrt.config import schema
from jaxrt.core.tables import Catalog
from jaxrt.geometry.aggregate import TIE, Aggregate
from jaxrt.scene.world import Objects, World

# Where surfaces coincide, a lamp shows over its ceiling, and a floor through the glass that stands on it.
_HANDICAP = {"emissive": 1 - TIE, "glass": 1 + TIE}


def build_world(values: Values, max_bounces: Numbers) -> World:
    spec = values.spec
    if not spec.objects:
        return single_precision(World(None, None, build_sky(values), max_bounces))

    def material(shape: schema.Shape) -> schema.Material:
        return spec.materials[shape.material] if isinstance(shape.material, str) else shape.material

    def of_kind(kind: type) -> list[Any]:
        return [shape for shape in spec.objects.values() if isinstance(shape, kind)]

    spheres, planes, quads = of_kind(schema.Sphere), of_kind(schema.Plane), of_kind(schema.Quad)
    # A glowing box becomes six quads, so that each face is a light and those turned away are never chosen.
    glowing = [box for box in of_kind(schema.Box) if material(box).type == "emissive"]
    boxes = [box for box in of_kind(schema.Box) if material(box).type != "emissive"]
    flats = Parallelograms.of(values, quads, glowing) if quads or glowing else None
    tables: tuple[Any, ...] = (
        spheres and build_spheres(values, spheres),
        planes and build_planes(values, planes),
        flats and build_quads(flats),
        boxes and build_boxes(values, boxes),
    )
    shapes = [*spheres, *planes, *quads, *(box for box in glowing for _ in range(6)), *boxes]
    used = [material(shape) for shape in shapes]
    materials, material_of_shape = build_materials(values, used)
    objects = Objects(
        geometry=Aggregate(
            Catalog(tuple(filter(None, tables))), xp.asarray([_HANDICAP.get(m.type, 1.0) for m in used])
        ),
        materials=materials,
        material_of_shape=xp.asarray(material_of_shape),
        textured=tuple(i for i, m in enumerate(used) if isinstance(getattr(m, "color", None), schema.Checker)),
    )
    return single_precision(World(objects, build_lights(values, shapes, used, flats), build_sky(values), max_bounces))
