"""The camera's body: its shutter, exposure and sensor."""

from typing import Any

import jax

from jaxrt.assemble.lenses import build_lens
from jaxrt.assemble.motion import build_motion, moves
from jaxrt.assemble.optics import Optics
from jaxrt.assemble.values import Numbers, Values, single_precision, vec, xp
from jaxrt.camera.camera import Camera, Shutter
from jaxrt.camera.diffraction import Diffraction
from jaxrt.camera.filters import FILTERS
from jaxrt.camera.sensor import MIDDLE_GREY, Noise, Sensor
from jaxrt.errors import Fault, InputError

SATURATION = 120  # a pixel of 1 at ISO 100 is an exposure of 1.2 N² / time: ISO 12232's 78 / 0.65


def build_camera(values: Values) -> Camera:
    camera, film, optics = values.spec.camera, values.spec.film, Optics(values)
    position = values.places([camera.position])[0]
    shift = values.one(camera.shift) * film.size[0] if camera.shift else None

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
            lens=build_lens(values, optics),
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
