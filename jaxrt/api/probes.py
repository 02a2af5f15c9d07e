"""The probes whose pictures add up to the derivative by one of the camera's keys."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.cameras.camera import Camera
from jaxrt.cameras.derivative import DRIFT, FADE, RIM, WIDEN, Probe
from jaxrt.cameras.thin_lens import ThinLens
from jaxrt.config import keys as names
from jaxrt.errors import Fault, InputError
from jaxrt.parameters import Inputs, Parameters, Reads
from jaxrt.scene.camera import build_camera
from jaxrt.scene.focus import Focus
from jaxrt.scene.scene import Scene


def probes_for(scene: Scene, key: str) -> list[Probe]:
    """Only those that the key can bear on, since they share the samples."""
    camera, parts_read = (
        scene.camera,
        {name: scene.parts[name] for name in ("origin", "focus", "mask", "pattern", "stop")},
    )
    lens, change, photo = camera.lens, _change(scene.inputs.parameters, parts_read, key), scene.description.photo
    thin = lens if isinstance(lens, ThinLens) else None
    fades = camera.exposure is not None or not thin or thin.vignetting is not None or thin.barrel is not None
    breathes = not thin or getattr(scene.spec.camera, "breathing", False)  # focusing then moves the sensor
    zooms = key in (*names.VIEWS, "camera.tilt", "camera.swing") or (key == names.FOCUS and breathes)
    opens = key in (*names.APERTURES, *names.FOCAL_LENGTHS, names.ROTATION)
    opens |= key == "camera.sensor_width_mm" and "camera.equivalent_focal_length_mm" in scene.description.slots
    if photo and zooms and len(scene.spec.objects) > 1:
        raise InputError(
            Fault("has no derivative where an rgbd object, which it does not zoom, has others beside it", key)
        )

    drifts = zooms or key in (names.FOCUS, *names.BENDS) or (opens and camera.diffraction)
    parts: tuple[int, ...] = DRIFT if drifts else ()
    if opens or (photo and zooms and thin):
        parts += WIDEN if thin else (RIM,)
    if fades:
        parts += FADE
    zoom: Any = change.lens.pitch / lens.pitch if photo else np.float32(0)
    return [Probe(camera, change, zoom, part, fades) for part in parts]


@partial(jax.jit, static_argnames="key")
def _change(parameters: Parameters, parts: dict[str, Any], key: str) -> Camera:
    """The derivative of each of the camera's numbers. Its tables have none, and are left as they are."""
    focus = parts["focus"]

    def camera_at(value: Array, distance: Array) -> Camera:
        own = parts | {"focus": focus and Focus(distance)}
        return build_camera(Inputs(parameters.overlaid({key: value}), own.__getitem__, Reads.none(parameters)))

    one, zero = jnp.float32(1), jnp.float32(0)
    at, refocus = (jnp.float32(parameters[parameters.description.slots[key]]), focus.distance if focus else zero), zero
    if focus and (subject := focus.subject):
        # The focus f is the depth D that a pixel sees, so df = (∂D/∂key) / (1 - ∂D/∂f).
        by_key, by_focus = (
            jax.jvp(lambda *x: subject.depth(camera_at(*x)), at, t)[1] for t in ((one, zero), (zero, one))
        )
        refocus = jnp.where(subject.in_range > 0, by_key / (1 - by_focus), 0.0)
    camera, change = jax.jvp(camera_at, at, (one, refocus))
    return jax.tree.map(lambda value, rate: value if rate.dtype == jax.dtypes.float0 else rate, camera, change)
