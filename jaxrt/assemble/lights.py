"""The light tables and the sky."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxrt.assemble.shapes import Parallelograms, build_spheres
from jaxrt.assemble.values import Values, cross, norm, unit, vec, xp
from jaxrt.config import schema
from jaxrt.core.tables import Catalog
from jaxrt.scene import lights
from jaxrt.scene.light_set import LightSet
from jaxrt.scene.sky import Sky


def build_lights(
    values: Values, shapes: Sequence[schema.Shape], materials: Sequence[schema.Material], quads: Parallelograms | None
) -> LightSet | None:
    """`shapes` and `materials` have an entry for each row of the geometry. A glowing plane is left to the BSDF."""
    glowing = {i: m for i, m in enumerate(materials) if isinstance(m, schema.Emissive)}
    spheres = {i: shape for i in glowing if isinstance(shape := shapes[i], schema.Sphere)}
    flats = [i for i in glowing if isinstance(shapes[i], schema.Quad | schema.Box)]
    tables: list[lights.Light] = []
    if spheres:
        table = build_spheres(values, list(spheres.values()))
        tables.append(lights.SphereLight(table.center, table.radius))
    if quads and flats:
        first_quad = next(i for i, shape in enumerate(shapes) if i == flats[0] or isinstance(shape, schema.Quad))
        columns = quads.corner, quads.edge_u, quads.edge_v
        corner, u, v = jax.tree.map(lambda column: column[np.array(flats) - first_quad], columns)
        across, two_sided = cross(u, v), xp.asarray([float(glowing[i].two_sided) for i in flats])
        tables.append(
            lights.QuadLight(vec(corner + (u + v) / 2), vec(u), vec(v), vec(unit(across)), norm(across), two_sided)
        )
    lamps = (*spheres, *flats)
    colors = [glowing[i].radiance for i in lamps]

    for kind, build, color in _WITHOUT_SHAPE:
        if specs := [light for light in values.spec.lights.values() if isinstance(light, kind)]:
            tables.append(build(values, specs))
            colors += [getattr(light, color) for light in specs]
    if not colors:
        return None
    light_of_shape = np.full(len(shapes), -1)
    light_of_shape[list(lamps)] = range(len(lamps))
    shape_of_light = [*lamps, *[-1] * (len(colors) - len(lamps))]
    return LightSet(
        lights=Catalog(tuple(tables)),
        color=vec(values.column(colors)),
        light_of_shape=xp.asarray(light_of_shape),
        shape_of_light=xp.asarray(shape_of_light),
        lamps=lamps,
        glowing=tuple(glowing),
    )


def _points(values: Values, specs: Sequence[Any]) -> lights.PointLight:
    return lights.PointLight(vec(values.places(light.position for light in specs)))


def _directionals(values: Values, specs: Sequence[Any]) -> lights.DirectionalLight:
    return lights.DirectionalLight(vec(unit(values.column(light.direction for light in specs))))


def _spots(values: Values, specs: Sequence[Any]) -> lights.SpotLight:
    edge = xp.radians(values.column(light.angle for light in specs))
    band = xp.cos(edge * (1 - values.column(light.softness for light in specs))) - xp.cos(edge)
    position, direction = _points(values, specs).position, _directionals(values, specs).direction
    return lights.SpotLight(position, direction, xp.cos(edge), 1 / xp.maximum(band, 1e-9))


_WITHOUT_SHAPE = (
    (schema.PointLight, _points, "intensity"),
    (schema.SpotLight, _spots, "intensity"),
    (schema.DirectionalLight, _directionals, "irradiance"),
)


def build_sky(values: Values) -> Sky | None:
    sky = values.spec.environment
    if sky is None:
        return None
    bottom, top = (sky.radiance, sky.radiance) if isinstance(sky, schema.ConstantSky) else (sky.bottom, sky.top)
    return Sky(vec(values.one(bottom)), vec(values.one(top)))
