"""A scene's picture, and the pictures of its derivatives, from the same driver."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxrt.assemble import Values, build_camera, build_world
from jaxrt.camera.derivative import SHIFT, WIDEN, ZOOM, Probe
from jaxrt.camera.thin_lens import ThinLens
from jaxrt.config.keys import Role, role
from jaxrt.config.schema import PhotographicCamera
from jaxrt.rendering.depth import depth
from jaxrt.rendering.driver import expose
from jaxrt.rendering.plan import Plan, Shot
from jaxrt.rendering.threads import Progress
from jaxrt.rendering.wavefront import Setup
from jaxrt.sampling.sobol import fork


def pictures(
    scenes: Sequence[Values], samples: Any, seeds: Sequence[Any], progress: Progress | None = None
) -> list[Any]:
    """Each scene at each seed, in that order. The scenes differ only in numbers."""
    setups = [Setup(build_world(values), build_camera(values)) for values in scenes]
    return expose([Shot(setup, seed, samples) for setup in setups for seed in seeds], _plan(scenes[0]), progress)


def derivatives(values: Values, keys: Sequence[str], samples: Any, seed: Any) -> dict[str, Any]:
    """The picture's derivative for each key, from `samples` paths in each pixel.

    A colour's channel changes only the same channel of the picture, so one picture holds all three.
    The noise is independent of the picture's at that seed: shared noise would bias a squared error.
    """
    world, lens, seed = build_world(values), build_camera(values), fork(seed)
    shots: dict[Role | None, list[tuple[str, Shot]]] = {}
    for key in keys:
        if (kind := role(key)) is Role.LENS:
            parts, change = _parts(values, key), _lens_change(values, key)
            share = (samples + len(parts) - 1) // len(parts)
            own = [Shot(Setup(world, Probe(lens, change, part)), seed, share) for part in parts]
        elif kind is Role.STRENGTH:  # light is linear: the derivative is this light alone, at unit strength
            alone = {k: np.full(3, float(k == key)) for k in values.layout.slots if role(k) is Role.STRENGTH}
            own = [Shot(Setup(build_world(values.changed(alone)), lens), seed, samples)]
        elif world.objects:
            black, white = (build_world(values.changed({key: np.full(3, level)})).colors for level in (0.0, 1.0))
            own = [Shot(Setup(world, lens, jax.tree.map(lambda a, b: a - b, white, black)), seed, samples)]
        else:
            continue
        shots.setdefault(kind, []).extend((key, shot) for shot in own)

    plan = _plan(values)
    images: dict[str, Any] = dict.fromkeys(keys, np.zeros((plan.height, plan.width, 3), np.float32))
    for group in shots.values():
        for (key, _), image in zip(group, expose([shot for _, shot in group], plan), strict=True):
            images[key] = images[key] + image
    return images


def depths(values: Values) -> np.ndarray:
    """Depth along the axis, on a coarse grid of pinhole rays; infinite where they meet nothing."""
    objects, (width, height) = build_world(values).objects, values.spec.film.size
    if objects is None:
        return np.full(1, np.inf)
    x, y = (grid.ravel().astype(np.float32) for grid in np.meshgrid(*[np.linspace(-0.5, 0.5, 64)] * 2))
    return np.asarray(depth(objects.geometry, build_camera(values), (x * width, y * height)))


def _plan(values: Values) -> Plan:
    return Plan.make(*values.spec.film.size, values.spec.render.lanes)


def _parts(values: Values, key: str) -> tuple[int, ...]:
    if key == "camera.focus_distance":  # in a real camera, focusing moves the sensor
        return ZOOM if isinstance(values.spec.camera, PhotographicCamera) else SHIFT
    return {"camera.aperture": WIDEN, "camera.f_number": WIDEN, "camera.focal_length_mm": ZOOM + WIDEN}.get(key, ZOOM)


@partial(jax.jit, static_argnames="key")
def _lens_change(values: Values, key: str) -> ThinLens:
    return jax.jacfwd(lambda x: build_camera(values.changed({key: x})))(values.one(values.layout.slots[key]))
