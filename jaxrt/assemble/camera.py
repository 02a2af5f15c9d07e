"""The camera's keys become a lens, a shutter and a sensor."""

from typing import Any

import jax
import numpy as np

from jaxrt.assemble.motion import build_motion, moves
from jaxrt.assemble.values import Numbers, Values, cross, norm, single_precision, unit, vec, xp
from jaxrt.camera.aperture import Blades, Disc, Iris
from jaxrt.camera.camera import Camera, Shutter
from jaxrt.camera.compound_lens import CompoundLens, Surfaces, calibrated
from jaxrt.camera.diffraction import Diffraction
from jaxrt.camera.distortion import Distortion
from jaxrt.camera.filters import FILTERS
from jaxrt.camera.sensor import MIDDLE_GREY, Noise, Sensor
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.config import camera as keys
from jaxrt.config.layout import DERIVED
from jaxrt.core.record import is_traced
from jaxrt.core.vector import Frame
from jaxrt.errors import Fault, InputError

SATURATION = 120  # a pixel of 1 at ISO 100 is an exposure of 1.2 N² / time: ISO 12232's 78 / 0.65


class Optics:
    """A camera's first-order numbers, in metres, whichever form it was given in."""

    def __init__(self, values: Values) -> None:
        camera, (width, height) = values.spec.camera, values.spec.film.size
        focus, view = values.one(camera.focus_distance), values.one(camera.look_at) - values.one(camera.position)
        self.vergence = 1 / xp.where(focus == DERIVED, norm(view), focus)
        self.axes = _axes(unit(view), unit(values.one(camera.up)))
        self.tall = 1 / values.optional(camera.pixel_aspect, 1.0)
        self.focal_length: Any = None
        if isinstance(camera, keys.GraphicsCamera):
            self.pitch = 2 * xp.tan(xp.radians(values.one(camera.vfov)) / 2) / height / self.tall
            self.diameter = values.one(camera.aperture)
            return
        millimetres = (
            keys.SENSORS[camera.sensor][width < height] if camera.sensor else values.one(camera.sensor_width_mm)
        )
        self.pixel: Any = millimetres / 1000 / width
        if isinstance(camera, keys.CompoundCamera):
            table = values.assets.lens
            assert table
            self.focal_length, self.f_number = table.focal_length, values.optional(camera.f_number, table.f_number)
            self.pitch = self.pixel / table.image_scale(self.vergence)
        else:
            crop = keys.crop_factor(camera.sensor, millimetres) if camera.equivalent_focal_length_mm else 1
            self.focal_length = values.one(camera.focal_length_mm or camera.equivalent_focal_length_mm) / 1000 / crop
            self.f_number = values.one(camera.f_number)
            self.swing, self.tilt = (xp.radians(values.optional(slot, 0.0)) for slot in (camera.swing, camera.tilt))
            # The lens equation gives 1 / (distance to the sensor).
            self.pitch = self.pixel * (xp.cos(self.tilt) * xp.cos(self.swing) / self.focal_length - self.vergence)
        self.diameter = self.focal_length / self.f_number


def build_camera(values: Values) -> Camera:
    camera, film, optics = values.spec.camera, values.spec.film, Optics(values)
    position = values.places([camera.position])[0]
    shift = values.one(camera.shift) * film.size[0] if camera.shift else None
    corner = norm(
        (abs(values.optional(camera.shift, np.zeros(2))) * film.size[0] + np.array(film.size) / 2 + 1)
        * xp.stack([1.0, optics.tall])
    )
    lens = (_compound_lens if isinstance(camera, keys.CompoundCamera) else _thin_lens)(values, optics, corner)

    shutter = None
    if any(map(moves, [camera, *values.spec.objects.values()])):
        readout = values.one(camera.shutter.readout) * (film.size[1] > 1)
        shutter = Shutter(values.one(camera.shutter.time), readout / 2, readout / max(film.size[1] - 1, 1))
    diffraction = None
    if values.assets.pattern:
        if "camera.blade_roundness" in values.traced:
            raise InputError(
                Fault("cannot be traced with diffraction on, whose pattern it shapes", "camera.blade_roundness")
            )
        open_at_all = optics.diameter > 0
        scale = xp.where(open_at_all, 1e-6 / (xp.where(open_at_all, optics.diameter, 1.0) * optics.pitch), 0.0)
        diffraction = Diffraction(values.assets.pattern, scale)
    disperses = getattr(camera, "chromatic_aberration", None) or (
        values.assets.lens and any(values.assets.lens.dispersion)
    )
    return single_precision(
        Camera(
            position=vec(position),
            axes=optics.axes,
            lens=lens,
            shift=None if shift is None else (shift[0], shift[1]),
            exposure=_exposure(values, optics),
            shutter=shutter,
            motion=jax.tree.map(lambda x: x[0], build_motion(values, [camera])) if moves(camera) else None,
            diffraction=diffraction,
            filter=FILTERS[film.filter],
            spectral=bool(disperses or diffraction),
        )
    )


def build_sensor(values: Values) -> Sensor | None:
    camera = values.spec.camera
    if not (camera.auto_exposure or camera.noise):
        return None
    stops, noise = 2 ** values.optional(camera.exposure_compensation, 0.0), None
    if given := camera.noise:
        base = values.one(given.base_iso)
        gain = values.optional(getattr(camera, "iso", None), base) / base * (1.0 if camera.auto_exposure else stops)
        levels: Any = given.bits and 2.0**given.bits - 1
        noise = Noise(values.one(given.full_well), values.one(given.read_noise), levels, gain)
    return single_precision(Sensor(MIDDLE_GREY * stops if camera.auto_exposure else None, noise))


def _exposure(values: Values, optics: Optics) -> Numbers:
    camera, exposure = values.spec.camera, None
    if iso := getattr(camera, "iso", None):
        exposure = values.one(camera.shutter.time) * values.one(iso) * (1 / optics.f_number) ** 2 / SATURATION
    if camera.exposure_compensation and not camera.auto_exposure:
        exposure = 2 ** values.one(camera.exposure_compensation) * (1.0 if exposure is None else exposure)
    return exposure


def build_opening(values: Values) -> Any:
    camera = values.spec.camera
    return values.assets.stencil or (
        Blades(values.optional(camera.blade_roundness), camera.blades) if camera.blades else Disc()
    )


def _iris(values: Values) -> Iris:
    camera, opening = values.spec.camera, build_opening(values)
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


def _thin_lens(values: Values, optics: Optics, corner: Numbers) -> ThinLens:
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


def _compound_lens(values: Values, optics: Optics, corner: Numbers) -> CompoundLens:
    table = values.assets.lens
    assert table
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


def _axes(forward: Numbers, up: Numbers) -> Frame:
    # A view along `up` is taken as the end of a tilt from facing -z (or +y, where z is up).
    level = xp.where(abs(up[2]) < 0.9, np.array([0.0, 0.0, -1.0]), np.array([0.0, 1.0, 0.0]))
    right = cross(forward, up)
    right = unit(xp.where(norm(right) > 1e-6, right, cross(level, up)))
    return Frame(vec(right), vec(cross(right, forward)), vec(forward))
