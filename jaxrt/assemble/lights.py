"""The light tables and the sky."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxrt.assemble.light_tree import build_light_tree
from jaxrt.assemble.motion import in_motion
from jaxrt.assemble.shapes import build_boxes, build_instances, build_spheres, by_table, corner_and_edges
from jaxrt.assemble.values import Values, cross, norm, unit, vec, xp
from jaxrt.config import schema
from jaxrt.core.motion import posed
from jaxrt.core.tables import Catalog
from jaxrt.scene import lights
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.mesh_light import MeshLight
from jaxrt.scene.sky import GradientSky, ImageSky, Sky


def build_lights(
    values: Values, by_name: Mapping[str, schema.Shape], materials: Sequence[schema.Material]
) -> tuple[LightSet | None, list[str]]:
    """The lights, and the dotted key of each. A glowing plane or photograph is left to the BSDF.

    `by_name` and `materials` have an entry for each row of the geometry.
    """
    names, shapes = list(by_name), list(by_name.values())
    glowing = {i: m for i, m in enumerate(materials) if isinstance(m, schema.Emissive)}
    tables: list[Any] = []
    lamps: tuple[int, ...] = ()
    sampled = [i for i in glowing if type(shapes[i]) in _WITH_SHAPE]
    for group in by_table(shapes[i] for i in sampled):
        rows = sampled[len(lamps) :][: len(group)]
        tables.append(in_motion(values, _WITH_SHAPE[type(group[0])](values, group, [glowing[i] for i in rows]), group))
        lamps += tuple(rows)
    colors, keys = [glowing[i].radiance for i in lamps], [f"objects.{names[i]}" for i in lamps]
    for kind, build, color in _WITHOUT_SHAPE:
        if specs := {name: light for name, light in values.spec.lights.items() if isinstance(light, kind)}:
            tables.append(build(values, list(specs.values())))
            colors += [getattr(light, color) for light in specs.values()]
            keys += [f"lights.{name}" for name in specs]
    if isinstance(values.spec.environment, schema.ImageSky):
        tables.append(_image_sky(values, values.spec.environment, lambda slot: values.column([slot])))
        colors.append(values.spec.environment.scale)
        keys.append("environment")
    if not colors:
        return None, []
    light_of_shape = np.full(len(shapes), -1)
    light_of_shape[list(lamps)] = range(len(lamps))
    # A shadow ray skips its lamp, unless that is a mesh, which can shadow itself.
    shape_of_light = [-1 if isinstance(shapes[i], schema.Mesh) else i for i in lamps] + [-1] * (
        len(colors) - len(lamps)
    )
    color = values.column(colors)
    return LightSet(
        lights=Catalog(tuple(tables)),
        tree=build_light_tree([posed(table, None) for table in tables], color.sum(1)),
        color=vec(color),
        light_of_shape=xp.asarray(light_of_shape),
        shape_of_light=xp.asarray(shape_of_light),
        lamps=range(len(lamps)),
        only_lamp=shape_of_light[0] if len(colors) == 1 else None,
        glowing=tuple(glowing),
    ), keys


def _spheres(values: Values, shapes: Sequence[Any], _: Sequence[schema.Emissive]) -> lights.SphereLight:
    spheres = build_spheres(values, shapes)
    return lights.SphereLight(spheres.center, spheres.radius)


def _quads(values: Values, shapes: Sequence[Any], materials: Sequence[schema.Emissive]) -> lights.QuadLight:
    corner, u, v = corner_and_edges(values, shapes)
    across, two_sided = cross(u, v), xp.asarray([float(material.two_sided) for material in materials])
    return lights.QuadLight(vec(corner + (u + v) / 2), vec(u), vec(v), vec(unit(across)), norm(across), two_sided)


def _boxes(values: Values, shapes: Sequence[Any], _: Sequence[schema.Emissive]) -> lights.BoxLight:
    boxes = build_boxes(values, shapes)
    return lights.BoxLight(boxes.center, boxes.axes, boxes.half_size)


def _meshes(values: Values, shapes: Sequence[Any], materials: Sequence[schema.Emissive]) -> MeshLight:
    files, rows = values.assets.meshes, np.array(values.assets.mesh_rows(shapes))
    assert files and files.tickets
    area = files.area[rows] * values.column(mesh.scale for mesh in shapes).prod(1) ** (2 / 3)
    two_sided = xp.asarray([float(material.two_sided) for material in materials])
    return MeshLight(
        build_instances(values, shapes),
        area,
        two_sided,
        files.first_ticket[rows],
        files.ticket_count[rows],
        files.tickets,
    )


def _image_sky(values: Values, sky: schema.ImageSky, value: Callable[[Any], Any]) -> ImageSky:
    assert values.assets.panorama
    return ImageSky(value(sky.rotate_y) / 360 % 1, vec(value(sky.scale)), values.assets.panorama)


def _points(values: Values, specs: Sequence[Any]) -> lights.PointLight:
    return lights.PointLight(vec(values.places(light.position for light in specs)))


def _directionals(values: Values, specs: Sequence[Any]) -> lights.DirectionalLight:
    return lights.DirectionalLight(vec(unit(values.column(light.direction for light in specs))))


def _spots(values: Values, specs: Sequence[Any]) -> lights.SpotLight:
    edge = xp.radians(values.column(light.angle for light in specs))
    band = xp.cos(edge * (1 - values.column(light.softness for light in specs))) - xp.cos(edge)
    position, direction = _points(values, specs).position, _directionals(values, specs).direction
    return lights.SpotLight(position, direction, xp.cos(edge), 1 / xp.maximum(band, 1e-9))


_WITH_SHAPE = {schema.Sphere: _spheres, schema.Quad: _quads, schema.Box: _boxes, schema.Mesh: _meshes}
_WITHOUT_SHAPE = (
    (schema.PointLight, _points, "intensity"),
    (schema.SpotLight, _spots, "intensity"),
    (schema.DirectionalLight, _directionals, "irradiance"),
)


def build_sky(values: Values) -> Sky | None:
    sky = values.spec.environment
    if sky is None:
        return None
    if isinstance(sky, schema.ImageSky):
        return _image_sky(values, sky, values.one)
    bottom, top = (sky.radiance, sky.radiance) if isinstance(sky, schema.ConstantSky) else (sky.bottom, sky.top)
    return GradientSky(vec(values.one(bottom)), vec(values.one(top)))
