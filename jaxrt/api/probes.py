"""The probes whose pictures add up to the derivative by one of the camera's keys."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrt.assemble import Values, build_camera
from jaxrt.camera.camera import Camera
from jaxrt.camera.derivative import FADE, RIM, SHIFT, WIDEN, ZOOM, Probe
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.config import keys as names
from jaxrt.config.camera import GraphicsCamera
from jaxrt.errors import Fault, InputError


def probes_for(values: Values, camera: Camera, key: str) -> list[Probe]:
    """Only those that the key can bear on, since they share the samples."""
    lens, change, photo = camera.lens, _change(values, key), values.spec.photo
    thin = lens if isinstance(lens, ThinLens) else None
    fades = camera.exposure is not None or not thin or thin.vignetting is not None or thin.barrel is not None
    breathes = not isinstance(values.spec.camera, GraphicsCamera)  # in a real camera, focusing moves the sensor
    zooms = key in (*names.VIEWS, "camera.tilt", "camera.swing") or (key == names.FOCUS and breathes)
    opens = key in (*names.APERTURES, *names.FOCAL_LENGTHS, names.ROTATION)
    opens |= key == "camera.sensor_width_mm" and "camera.equivalent_focal_length_mm" in values.layout.slots
    if photo and zooms and len(values.spec.objects) > 1:
        raise InputError(
            Fault("has no derivative where an rgbd object, which it does not zoom, has others beside it", key)
        )

    parts: tuple[int, ...] = ()
    if key == names.FOCUS and thin and not (thin.distortion or thin.tilt) and (photo or not breathes):
        parts = SHIFT
    elif zooms or key in (names.FOCUS, *names.BENDS) or (opens and camera.diffraction):
        parts = ZOOM
    if opens or (photo and zooms and thin):
        parts += WIDEN if thin else (RIM,)
    if fades:
        parts += FADE
    zoom: Any = change.lens.pitch / lens.pitch if photo else np.float32(0)
    return [Probe(camera, change, zoom, part, fades) for part in parts]


@partial(jax.jit, static_argnames="key")
def _change(values: Values, key: str) -> Camera:
    """The derivative of each of the camera's numbers. Its tables have none, and are left as they are."""
    start = jnp.asarray(values.one(values.layout.slots[key]), float)
    camera, change = jax.jvp(lambda x: build_camera(values.changed({key: x})), (start,), (jnp.ones_like(start),))
    return jax.tree.map(lambda value, rate: value if rate.dtype == jax.dtypes.float0 else rate, camera, change)
