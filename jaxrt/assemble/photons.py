"""The beams of photons, and what sets their number and radius."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from jaxrt.assemble.motion import exposure_span, in_motion, moves
from jaxrt.assemble.optics import Optics
from jaxrt.assemble.shapes import extents
from jaxrt.assemble.values import Numbers, Values, dot, norm, unit, vec, xp
from jaxrt.config import schema
from jaxrt.sampling.kernels import KERNELS
from jaxrt.scene.photon_source import Beams, PhotonSource
from jaxrt.scene.target import Target

PHOTONS_PER_PIXEL = 2  # in each pass; they then take about as long as the pass's camera rays
FEWEST_PHOTONS, MOST_PHOTONS = 2**13, 2**20
MOST_FOCI = 3  # each adds about 8% to the time


def build_photon_source(
    values: Values, shapes: Mapping[str, schema.Shape], lights: Sequence[str]
) -> PhotonSource | None:
    """`shapes`, by name, and `lights`, as dotted keys, are in the order of their tables."""
    plan, settings = values.layout.caustics, values.spec.render
    if plan is None:
        return None
    sources, names = set(plan.sources), set(plan.casters)
    rows = tuple(row for row, key in enumerate(lights) if key in sources - {"environment"})
    sky = "environment" in sources
    casters = {row: shape for row, (name, shape) in enumerate(shapes.items()) if name in names}
    planes = {row: shape for row, shape in casters.items() if isinstance(shape, schema.Plane)}
    bounded = {row: shape for row, shape in casters.items() if row not in planes}
    targets = [_on_planes(values, list(planes.values()))] if planes else []
    if bounded:
        extent = extents(values, list(bounded.values()))
        targets.append((extent.center, extent.radius, np.zeros((len(bounded), 3))))
    center, radius, normal = (xp.concatenate(parts) for parts in zip(*targets, strict=True))
    aimed_at = in_motion(values, Target(vec(center), radius, vec(normal)), [*planes.values(), *bounded.values()])
    light, caster = (grid.ravel() for grid in np.meshgrid([*rows, *[-1] * sky], range(len(casters)), indexing="ij"))
    lenses = sum(_can_focus(shape, values.spec.material_of(shape)) for shape in casters.values())
    global_map = settings.photon_map == "global"
    width, height = values.spec.film.size
    return PhotonSource(
        beams=Beams(
            xp.asarray(light),
            xp.asarray([*planes, *bounded])[caster],
            jax.tree.map(lambda column: column[caster], aimed_at),
        ),
        carried=xp.asarray([float(key in sources) for key in lights] or [0.0]),
        eye=vec(values.places([values.spec.camera.position])[0]),
        pitch=Optics(values).pitch,
        span=xp.maximum(exposure_span(values), 1e-30) if any(map(moves, shapes.values())) else None,
        radius=values.one(settings.photon_radius) if settings.photon_radius else None,
        others=xp.asarray(1.0),
        lights=rows,
        sky=sky,
        count=settings.photons or min(max(PHOTONS_PER_PIXEL * width * height, FEWEST_PHOTONS), MOST_PHOTONS),
        foci=0 if global_map else min(lenses * len(sources), MOST_FOCI),  # a global map holds what they spread
        kernel=KERNELS[settings.photon_kernel],
        global_map=global_map,
    )


def _can_focus(shape: schema.Shape, material: schema.Material) -> bool:
    if isinstance(shape, schema.Mesh):
        return isinstance(material, schema.Glass | schema.Metal)
    return isinstance(shape, schema.Sphere) and isinstance(material, schema.Glass)


def _on_planes(values: Values, planes: Sequence[schema.Plane]) -> tuple[Numbers, Numbers, Numbers]:
    """Each `Target`'s centre, radius and normal: around what the camera looks at."""
    eye, subject = values.places([values.spec.camera.position, values.spec.camera.look_at])
    normal = unit(values.column(plane.normal for plane in planes))
    height = dot(subject - values.places(plane.point for plane in planes), normal)
    return subject - normal * height[:, None], norm(subject - eye) / 2 + abs(height), normal
