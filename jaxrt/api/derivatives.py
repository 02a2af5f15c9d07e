"""Which estimator gives the picture's derivative by each kind of key."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxrt.api.pictures import black_picture, job_for
from jaxrt.api.probes import probes_for
from jaxrt.bsdfs.bsdf import Lobe
from jaxrt.bsdfs.materials import FAINTEST
from jaxrt.config.keys import Role, parameter_of, role
from jaxrt.core.arrays import lifted
from jaxrt.errors import Fault, InputError
from jaxrt.integrators.path import PathIntegrator
from jaxrt.runtime.derivative import tangent_picture
from jaxrt.runtime.plan import RenderJob
from jaxrt.runtime.traced import render_jobs
from jaxrt.sampling.sobol import fork
from jaxrt.scene.layout import layout_of
from jaxrt.scene.parts import Builder
from jaxrt.scene.scene import Scene

Tangents = Mapping[str, Any]
# From a scene, tangents by key, the samples and a seed, to a picture that is linear in the tangents.
Estimator = Callable[[Scene, Tangents, Any, Any], Any]

_ALL = np.float32(1)


def tangent_of(scene: Scene, tangents: Tangents, samples: Any, seed: Any) -> Any:
    """The picture's derivative along the tangents of these keys, which must all have a role.

    The noise is independent of the picture's at that seed: shared noise would bias a squared error.
    """
    groups: dict[Estimator, dict[str, Any]] = {}
    for key, tangent in tangents.items():
        groups.setdefault(ESTIMATORS[role(key)], {})[key] = tangent
    pictures = [estimator(scene, own, samples, fork(seed)) for estimator, own in groups.items()]
    return sum(pictures[1:], pictures[0])


def derivatives(scene: Scene, keys: Sequence[str], samples: Any, seed: Any) -> dict[str, Any]:
    """A picture for each key. A colour's channel changes only the same channel, so one picture holds all three."""
    images = _lens_slopes(scene, [key for key in keys if role(key) is Role.LENS], samples, fork(seed))
    for key in (key for key in keys if key not in images):
        ones = np.ones(scene.description.slots[key].shape, np.float32)
        images[key] = np.asarray(tangent_of(scene, {key: ones}, samples, seed))
    return images


def by_lens(scene: Scene, tangents: Tangents, samples: Any, seed: Any) -> Any:
    slopes = _lens_slopes(scene, list(tangents), samples, seed)
    return sum(slope * tangents[key] for key, slope in slopes.items())


def _lens_slopes(scene: Scene, keys: Sequence[str], samples: Any, seed: Any) -> dict[str, Any]:
    world, jobs = scene.world, list[tuple[str, RenderJob]]()
    for key in keys:
        probes = probes_for(scene, key)
        share = (samples + len(probes) - 1) // max(len(probes), 1)
        jobs += [(key, job_for(scene, share, seed, PathIntegrator(world, probe, _ALL))) for probe in probes]
    images: dict[str, Any] = dict.fromkeys(keys, black_picture(scene))
    for (key, _), image in zip(jobs, render_jobs([job for _, job in jobs]) if jobs else (), strict=True):
        images[key] = images[key] + image
    return images


def by_strengths(scene: Scene, tangents: Tangents, samples: Any, seed: Any) -> Any:
    """Light is linear, so its derivative is the same at any strengths. These are sampled alike, even dark ones."""
    strengths = (key for key in scene.description.slots if role(key) is Role.STRENGTH)
    return by_shading(
        scene.changed({key: np.full(3, float(key in tangents)) for key in strengths}), tangents, samples, seed
    )


def by_shading(scene: Scene, tangents: Tangents, samples: Any, seed: Any) -> Any:
    """For values that change how much light a path carries, and move nothing that it meets."""
    _refuse_refraction(scene, [key for key in tangents if parameter_of(key) == "ior"])
    parameters, world, slots = scene.inputs.parameters, scene.world, scene.description.slots | scene.description.arrays
    camera = scene.bokeh_camera
    of_sky = [key for key in tangents if key.startswith("environment.")]
    of_materials = {parameter_of(key) for key in tangents if key.startswith(("objects.", "materials."))}

    def job_of(values: dict[str, Any]) -> RenderJob:
        if "environment.pixels" in values:
            values = values | {"environment.pixels": lifted(values["environment.pixels"], FAINTEST)}
        part = Builder(parameters.overlaid(values), scene.files, scene.parts, values, differentiable=True).part
        own = replace(world, sky=part("sky")) if of_sky else world
        if of_sky or any(role(key) is Role.STRENGTH for key in values):
            own = replace(own, lights=part("lights"))
        if of_materials and world.objects:
            own = replace(own, objects=replace(world.objects, materials=part("materials").differentiated(of_materials)))
        return job_for(scene, samples, seed, PathIntegrator(own, camera, _ALL))

    values = {key: jnp.asarray(parameters[slots[key]], jnp.float32) for key in tangents}
    return tangent_picture(job_of, values, {key: jnp.asarray(own, jnp.float32) for key, own in tangents.items()})


def _refuse_refraction(scene: Scene, keys: Sequence[str]) -> None:
    layout = layout_of(scene.description)
    bodies = [layout.materials.keys[row] for row in np.flatnonzero(layout.has(Lobe.MEDIUM))] if keys else []
    cause = "has no derivative in solid glass, where it moves the edges of all that is seen or lit through it"
    if refused := [key for key in keys if key.rpartition(".ior")[0] in bodies]:
        raise InputError(*(Fault(cause, key) for key in refused))


ESTIMATORS: dict[Role | None, Estimator] = {
    Role.LENS: by_lens,
    Role.STRENGTH: by_strengths,
    **dict.fromkeys((Role.COLOR, Role.PIXELS, Role.FINISH, Role.SKY_TURN), by_shading),
}
