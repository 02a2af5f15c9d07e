"""The beams of photons, and what sets their number and radius."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from jaxrt.assemble.camera import build_camera
from jaxrt.assemble.shapes import corner_and_edges
from jaxrt.assemble.values import Numbers, Values, dot, norm, unit, vec, xp
from jaxrt.config import schema
from jaxrt.sampling.kernels import KERNELS
from jaxrt.scene.photon_source import Beams, PhotonSource
from jaxrt.scene.target import Target

PHOTONS_PER_PIXEL = 2  # in each pass; they then take about as long as the pass's camera rays
FEWEST_PHOTONS, MOST_PHOTONS = 2**13, 2**20


def build_photon_source(
    values: Values, shapes: Mapping[str, schema.Shape], lights: Sequence[str]
) -> PhotonSource | None:
    """`shapes`, by name, and `lights`, as dotted keys, are in the order of their tables."""
    plan, settings, camera = values.layout.caustics, values.spec.render, build_camera(values)
    if plan is None:
        return None
    rows = tuple(row for row, key in enumerate(lights) if key in plan.sources)
    sky = "environment" in plan.sources
    casters = {row: shape for row, (name, shape) in enumerate(shapes.items()) if name in plan.casters}
    center, radius, normal = jax.tree.map(
        lambda *parts: xp.stack(parts), *(_bounds(values, s) for s in casters.values())
    )
    light, caster = (grid.ravel() for grid in np.meshgrid([*rows, *[-1] * sky], range(len(casters)), indexing="ij"))
    width, height = values.spec.film.size
    return PhotonSource(
        beams=Beams(
            xp.asarray(light),
            xp.asarray(list(casters))[caster],
            Target(vec(center[caster]), radius[caster], vec(normal[caster])),
        ),
        carried=xp.asarray([float(row in rows) for row in range(len(lights) or 1)]),
        eye=camera.position,
        pitch=camera.pitch,
        radius=values.one(settings.photon_radius) if settings.photon_radius else None,
        lights=rows,
        sky=sky,
        count=settings.photons or min(max(PHOTONS_PER_PIXEL * width * height, FEWEST_PHOTONS), MOST_PHOTONS),
        kernel=KERNELS[settings.photon_kernel],
        global_map=settings.photon_map == "global",
    )


def _bounds(values: Values, shape: schema.Shape) -> tuple[Numbers, Numbers, Numbers]:
    """A `Target`'s centre, radius and normal."""
    if isinstance(shape, schema.Plane):  # around what the camera looks at
        normal, (point, eye, subject) = (
            unit(values.one(shape.normal)),
            values.places([shape.point, values.spec.camera.position, values.spec.camera.look_at]),
        )
        return (
            subject - normal * dot(subject - point, normal),
            norm(subject - eye) / 2 + abs(dot(subject - point, normal)),
            normal,
        )
    if isinstance(shape, schema.Quad):
        corner, u, v = (column[0] for column in corner_and_edges(values, [shape]))
        return corner + (u + v) / 2, xp.maximum(norm(u + v), norm(u - v)) / 2, np.zeros(3)
    assert isinstance(shape, schema.Sphere | schema.Box)
    radius = values.one(shape.radius) if isinstance(shape, schema.Sphere) else norm(values.one(shape.size)) / 2
    return values.places([shape.center])[0], radius, np.zeros(3)
