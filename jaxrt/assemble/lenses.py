"""The lens and its iris."""

from typing import Any

import jax
import numpy as np

from jaxrt.assemble.optics import Optics
from jaxrt.assemble.values import Numbers, Values, norm, single_precision, xp
from jaxrt.camera.aperture import Blades, Disc, Iris
from jaxrt.camera.compound_lens import CompoundLens, Surfaces, calibrated
from jaxrt.camera.distortion import Distortion
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.config import camera as keys
from jaxrt.core.record import is_traced
from jaxrt.io.lens_tables import LensTable


def build_lens(values: Values, optics: Optics) -> ThinLens | CompoundLens:
    table = values.assets.lens
    return _compound_lens(values, optics, table) if table else _thin_lens(values, optics)


def _opening(values: Values) -> Any:
    camera = values.spec.camera
    return values.assets.stencil or (
        Blades(values.optional(camera.blade_roundness), camera.blades) if camera.blades else Disc()
    )


def _iris(values: Values) -> Iris:
    camera, opening = values.spec.camera, _opening(values)
    angle = xp.radians(values.one(camera.blade_rotation))
    turn = None if isinstance(opening, Disc) else (xp.cos(angle), xp.sin(angle))
    return Iris(opening, turn, 1 / values.one(camera.anamorphic) if camera.anamorphic else None)


def _radius(values: Values, optics: Optics) -> Numbers:
    """A photograph has blur of its own, and blurs add in squares."""
    photo = values.spec.photo
    if not (photo and photo.f_number):
        return optics.diameter / 2
    excess = optics.diameter**2 - (optics.focal_length / values.one(photo.f_number)) ** 2
    return xp.where(excess > 0, xp.sqrt(xp.where(excess > 0, excess, 1.0)), 0.0) / 2


def _thin_lens(values: Values, optics: Optics) -> ThinLens:
    camera: Any = values.spec.camera
    tilt = distortion = None
    if getattr(camera, "tilt", None) or getattr(camera, "swing", None):  # Scheimpflug's plane
        tilt = (
            xp.sin(optics.swing) * xp.cos(optics.tilt) / optics.focal_length,
            -xp.sin(optics.tilt) / optics.focal_length,
        )
    if camera.distortion:
        k1, k2, p1, p2, k3, *below = (
            values.optional(getattr(camera.distortion, name), 0.0) for name in keys.OPENCV_ORDER
        )
        rational = camera.distortion.k4 or camera.distortion.k5 or camera.distortion.k6
        distortion = Distortion((k1, k2, k3), (p1, p2), tuple(below) if rational else None)
    aberration = camera.chromatic_aberration
    return ThinLens(
        pitch=optics.pitch,
        vergence=optics.vergence,
        radius=_radius(values, optics),
        iris=_iris(values),
        tall=optics.tall if camera.pixel_aspect else None,
        tilt=tilt,
        distortion=distortion,
        aberration=aberration and (values.one(aberration.longitudinal), values.one(aberration.lateral)),
        vignetting=values.optional(camera.vignetting),
        barrel=values.one(camera.cats_eye) / (optics.pitch * norm(np.array(values.spec.film.size)) / 2)
        if camera.cats_eye
        else None,
    )


def _compound_lens(values: Values, optics: Optics, table: LensTable) -> CompoundLens:
    size = np.array(values.spec.film.size)
    reach = abs(values.optional(values.spec.camera.shift, np.zeros(2))) * size[0] + size / 2 + 1
    corner = norm(reach * xp.stack([1.0, optics.tall]))
    # The table runs toward the sensor, and rays run from it.
    index, dispersion = (
        np.array([air, *column[:-1]])[::-1] for air, column in ((1.0, table.index), (0.0, table.dispersion))
    )
    vertex = -np.cumsum([0, *table.thickness[:-1]])[::-1]
    surfaces: Any = vertex, -np.array(table.curvature[::-1]), np.array(table.diameter[::-1]) / 2, index
    radius = xp.maximum(_radius(values, optics), optics.focal_length / 2000)
    lens = CompoundLens(
        pitch=optics.pitch,
        vergence=optics.vergence,
        radius=radius,
        iris=_iris(values),
        surfaces=Surfaces(*surfaces, dispersion if dispersion.any() else None),  # type: ignore
        stop_radius=radius * table.pupil_scale,
        back=table.back_focus(optics.vergence),
        pixel=(optics.pixel, optics.pixel * optics.tall),
        corner=corner * optics.pixel,
        stop=len(vertex) - 1 - table.stop,
    )
    lens = calibrated(single_precision(lens))
    return lens if is_traced(lens) else jax.device_get(lens)
