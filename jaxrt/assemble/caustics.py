"""Which objects cast caustics, and which lights send photons at them. Both are part of a scene's structure."""

import numpy as np

from jaxrt.assemble.shapes import extents
from jaxrt.assemble.values import Values, dot, norm, unit
from jaxrt.config import schema
from jaxrt.config.layout import Caustics
from jaxrt.errors import Fault, InputError

ROUGHEST_CASTER = 0.25  # off anything rougher, the path tracer's shadow rays find the light well enough
MOST_BEAMS = 2**20  # pairs of a light and a caster; past this, lamps are left to the paths
SMALL_LAMP = 0.05  # steradians; a larger lamp is hit often enough by chance


def plan_caustics(values: Values) -> Caustics | None:
    spec, mode = values.spec, values.spec.render.caustics
    materials = {name: spec.material_of(shape) for name, shape in spec.objects.items()}
    casters = {name: spec.objects[name] for name, material in materials.items() if _casts(values, material)}
    if mode == "off" or not casters:
        return None
    lamps = {
        name: shape
        for name, shape in spec.objects.items()
        if isinstance(materials[name], schema.Emissive) and not isinstance(shape, schema.Plane | schema.RGBD)
    }
    sources = [f"lights.{name}" for name in spec.lights]
    if lamps and (mode == "on" or (len(lamps) + len(sources) + 1) * len(casters) <= MOST_BEAMS):
        extent = extents(values, list(lamps.values()))
        small = extent.cross_section < SMALL_LAMP * _nearest(values, extent.center, list(casters.values())) ** 2
        sources += [f"objects.{name}" for name, chosen in zip(lamps, small, strict=True) if chosen or mode == "on"]
    if spec.environment and (mode == "on" or values.assets.sunny):
        sources.append("environment")
    if len(sources) * len(casters) > MOST_BEAMS:
        pairs = f"{len(sources):,} lights × {len(casters):,} mirrors and glass objects"
        raise InputError(
            Fault(f"{pairs} is over the limit of {MOST_BEAMS:,} for photons; set this to off", "render.caustics")
        )
    return Caustics(tuple(casters), tuple(sources)) if sources else None


def _casts(values: Values, material: schema.Material) -> bool:
    if not isinstance(material, schema.Metal | schema.Glass | schema.Plastic):
        return False
    return bool(values.one(material.roughness) <= (0 if isinstance(material, schema.Plastic) else ROUGHEST_CASTER))


def _nearest(values: Values, points: np.ndarray, shapes: list[schema.Shape]) -> np.ndarray:
    """Each point's distance to the nearest of the shapes: to a centre, or from within to a sphere's surface."""
    distances = [
        abs(dot(points - values.places([plane.point]), unit(values.one(plane.normal))))
        for plane in shapes
        if isinstance(plane, schema.Plane)
    ]
    if bounded := [shape for shape in shapes if not isinstance(shape, schema.Plane)]:
        extent = extents(values, bounded)
        hollow = extent.radius * [isinstance(shape, schema.Sphere) for shape in bounded]
        distances.append([np.maximum(d := norm(extent.center - point), hollow - d).min() for point in points])
    return np.array(distances).min(axis=0)
