"""`render`: from a scene to a picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from jax import Array

from jaxrt.api.scene import Scene
from jaxrt.assemble import Values, build_camera, build_world
from jaxrt.config.document import Document, plain
from jaxrt.config.model import validate
from jaxrt.config.schema import Render
from jaxrt.core.record import is_traced
from jaxrt.rendering.driver import Plan, Progress, expose


def render(scene: Scene, samples: Any = None, seed: Any = None, *, progress: bool = False) -> Array:
    """The linear picture: float32, (height, width, 3), with row 0 on top.

    `samples` and `seed` default to the scene's, and may be traced. `progress` draws a bar on standard
    error. Ctrl-C raises `Interrupted`, which holds the picture so far.
    """
    counts = scene.counts | scene.traced
    samples = _count("samples", counts["render.samples"] if samples is None else samples)
    seed = _count("seed", counts["render.seed"] if seed is None else seed)
    values = Values(scene.layout, scene.numbers, scene.traced)
    plan = Plan.make(*scene.film.size, values.spec.render.lanes)
    world, camera = build_world(values, counts["render.max_bounces"]), build_camera(values)
    with _bar(plan, samples, progress) as advance:
        return expose(world, camera, seed, samples, plan, advance)


def _count(name: str, value: Any) -> Any:
    if is_traced(value):
        return value
    return np.uint32(getattr(validate(Render, Document({name: plain(value)})), name))


@contextmanager
def _bar(plan: Plan, samples: Any, shown: bool) -> Iterator[Progress | None]:
    if not shown or is_traced(samples):
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=plan.pixels * int(samples), desc="rendering", unit=" samples", unit_scale=True) as bar:

        def advance(done: int) -> None:
            if done:
                bar.update(done)
            else:  # compiled: the time left should not count that
                bar.reset()

        yield advance
