"""Which objects cast caustics, and which lights send photons at them. Both are part of a scene's structure."""

import math
from dataclasses import dataclass

from jaxrt.config import schema

ROUGHEST_CASTER = 0.25  # off anything rougher, the path tracer's shadow rays find the light well enough
SMALL_LAMP = 0.05  # steradians; a larger lamp is hit often enough by chance


@dataclass(frozen=True)
class Caustics:
    casters: tuple[str, ...]  # names of objects
    sources: tuple[str, ...]  # "objects.NAME", "lights.NAME" or "environment"


def plan_caustics(spec: schema.SceneSpec) -> Caustics | None:
    materials = {name: spec.material_of(shape) for name, shape in spec.objects.items()}
    casters = [name for name, material in materials.items() if _casts(material)]
    mode = spec.render.caustics
    if mode == "off" or not casters:
        return None
    sources = [f"lights.{name}" for name in spec.lights]
    for name, lamp in spec.objects.items():
        if isinstance(materials[name], schema.Emissive) and not isinstance(lamp, schema.Plane):
            nearest = min(_distance(_center(lamp), spec.objects[caster]) for caster in casters)
            if mode == "on" or _cross_section(lamp) < SMALL_LAMP * nearest**2:
                sources.append(f"objects.{name}")
    if mode == "on" and spec.environment:
        sources.append("environment")
    return Caustics(tuple(casters), tuple(sources)) if sources else None


def _casts(material: schema.Material) -> bool:
    if isinstance(material, schema.Plastic):
        return material.roughness == 0
    return isinstance(material, schema.Metal | schema.Glass) and material.roughness <= ROUGHEST_CASTER


def _center(shape: schema.Shape) -> tuple[float, ...]:
    if isinstance(shape, schema.Quad):
        return tuple(c + (u + v) / 2 for c, u, v in zip(shape.corner, shape.edge_u, shape.edge_v, strict=True))
    assert isinstance(shape, schema.Sphere | schema.Box)
    return shape.center


def _distance(point: tuple[float, ...], shape: schema.Shape) -> float:
    if isinstance(shape, schema.Plane):
        height = sum((a - b) * n for a, b, n in zip(point, shape.point, shape.normal, strict=True))
        return abs(height) / math.hypot(*shape.normal)
    distance = math.dist(point, _center(shape))
    return max(distance, shape.radius - distance) if isinstance(shape, schema.Sphere) else distance


def _cross_section(lamp: schema.Shape) -> float:
    """Roughly, from its broadest side."""
    if isinstance(lamp, schema.Sphere):
        return math.pi * lamp.radius**2
    if isinstance(lamp, schema.Box):
        return math.prod(sorted(lamp.size)[1:])
    assert isinstance(lamp, schema.Quad)
    return math.hypot(*lamp.edge_u) * math.hypot(*lamp.edge_v)
