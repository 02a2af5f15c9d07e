"""A scene's picture, and the pictures of its derivatives, from the same driver."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxrt.api.probes import probes_for
from jaxrt.assemble import Values, build_camera, build_world
from jaxrt.config.keys import Role, role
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
    setup = Setup(replace(world, photons=replace(world.photons, others=world.photons.others * 0)), build_camera(values))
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
            probes = probes_for(values, lens, key)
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
    for group in filter(None, shots.values()):
        for (key, _), image in zip(group, expose([shot for _, shot in group], plan), strict=True):
            images[key] = images[key] + image
    return images


def first_seen(values: Values, rows: np.ndarray, columns: np.ndarray) -> FirstHit:
    """By the pinhole rays through this grid of pixels, a row at a time."""
    (width, height), (x, y) = values.spec.film.size, np.array(np.meshgrid(columns, rows), np.float32).reshape(2, -1)
    return first_hits(build_world(values), build_camera(values), (x - (width - 1) / 2, (height - 1) / 2 - y))


def plan_for(values: Values, among_many: bool = False) -> Plan:
    return Plan.make(*values.spec.film.size, values.spec.render.lanes, among_many)
