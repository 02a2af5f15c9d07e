"""A scene's picture, and the pictures of its derivatives, from the same driver."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrt.assemble import Values, build_camera, build_world
from jaxrt.camera.camera import Camera
from jaxrt.camera.derivative import FADE, RIM, SHIFT, WIDEN, ZOOM, Probe
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.config import keys as names
from jaxrt.config.camera import GraphicsCamera
from jaxrt.config.keys import Role, role
from jaxrt.errors import Fault, InputError
from jaxrt.rendering.driver import expose
from jaxrt.rendering.first_hits import FirstHit, first_hits
from jaxrt.rendering.plan import Plan, Shot
from jaxrt.rendering.wavefront import Setup
from jaxrt.sampling.sobol import fork


def pictures(scenes: Sequence[Values], samples: Any, seeds: Sequence[Any]) -> list[Any]:
    """Each scene at each seed, in that order. The scenes differ only in numbers."""
    setups = [Setup(build_world(values), build_camera(values)) for values in scenes]
    return expose([Shot(setup, seed, samples) for setup in setups for seed in seeds], plan_for(scenes[0]))


def caustics_alone(values: Values, samples: Any, seed: Any) -> Any:
    """The part of the picture that photons carry."""
    world, plan = build_world(values), plan_for(values)
    if world.photons is None:
        return np.zeros((plan.height, plan.width, 3), np.float32)
    setup = Setup(replace(world, photons=replace(world.photons, alone=True)), build_camera(values))
    return expose([Shot(setup, seed, samples)], plan)[0]


def derivatives(values: Values, keys: Sequence[str], samples: Any, seed: Any) -> dict[str, Any]:
    """The picture's derivative for each key, from `samples` paths in each pixel.

    A colour's channel changes only the same channel of the picture, so one picture holds all three.
    The noise is independent of the picture's at that seed: shared noise would bias a squared error.
    """
    world, lens, seed = build_world(values), build_camera(values), fork(seed)
    shots: dict[Role | None, list[tuple[str, Shot]]] = {}
    for key in keys:
        if (kind := role(key)) is Role.LENS:
            probes = _probes(values, lens, key)
            own = [Shot(Setup(world, probe), seed, (samples + len(probes) - 1) // len(probes)) for probe in probes]
        elif kind is Role.STRENGTH:  # light is linear: the derivative is this light alone, at unit strength
            alone = {k: np.full(3, float(k == key)) for k in values.layout.slots if role(k) is Role.STRENGTH}
            own = [Shot(Setup(build_world(values.changed(alone)), lens), seed, samples)]
        elif world.objects:
            black, white = (build_world(values.changed({key: np.full(3, level)})).colors for level in (0.0, 1.0))
            own = [Shot(Setup(world, lens, jax.tree.map(lambda a, b: a - b, white, black)), seed, samples)]
        else:
            continue
        shots.setdefault(kind, []).extend((key, shot) for shot in own)

    plan = plan_for(values)
    images: dict[str, Any] = dict.fromkeys(keys, np.zeros((plan.height, plan.width, 3), np.float32))
    for group in shots.values():
        for (key, _), image in zip(group, expose([shot for _, shot in group], plan), strict=True):
            images[key] = images[key] + image
    return images


def first_seen(values: Values, rows: np.ndarray, columns: np.ndarray) -> FirstHit:
    """By the pinhole rays through this grid of pixels, a row at a time."""
    (width, height), (x, y) = values.spec.film.size, np.array(np.meshgrid(columns, rows), np.float32).reshape(2, -1)
    return first_hits(build_world(values), build_camera(values), (x - (width - 1) / 2, (height - 1) / 2 - y))


def plan_for(values: Values, among_many: bool = False) -> Plan:
    return Plan.make(*values.spec.film.size, values.spec.render.lanes, among_many)


def _probes(values: Values, camera: Camera, key: str) -> list[Probe]:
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
