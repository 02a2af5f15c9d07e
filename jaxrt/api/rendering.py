"""`render`: from a scene to a picture."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.api.gradients import differentiable_picture
from jaxrt.api.pictures import pictures
from jaxrt.api.scene import Scene
from jaxrt.assemble.camera import build_sensor
from jaxrt.assemble.values import Values, xp
from jaxrt.camera.sensor import read_out
from jaxrt.config.document import Document, plain
from jaxrt.config.model import validate
from jaxrt.config.schema import Render
from jaxrt.core.record import is_traced
from jaxrt.rendering.threads import Interrupted, Progress


def render(scene: Scene, samples: Any = None, seed: Any = None, *, progress: bool = False) -> Array:
    """The linear picture: float32, (height, width, 3), with row 0 on top.

    `samples` and `seed` default to the scene's, and may be traced. `progress` draws a bar on standard
    error. Ctrl-C raises `Interrupted`, which holds the picture so far.

    Derivatives are unbiased Monte Carlo estimates, independent of the picture. They exist for the lens,
    colours and light strengths that were set with `scene.replace`; any other is an error.
    """
    values = scene.values
    samples, seed = counts(values, samples, seed)
    if is_traced((values, samples, seed)):
        return developed(values, differentiable_picture(values, samples, seed), seed)
    with _bar(math.prod(scene.film.size) * int(samples), progress) as advance:
        try:
            image = pictures([values], samples, [seed], advance)[0]
        except Interrupted as stop:
            raise Interrupted(np.asarray(developed(values, stop.image, seed)), stop.samples) from None
    return jnp.asarray(developed(values, image, seed))


def developed(values: Values, image: Any, seed: Any) -> Any:
    """The picture as the sensor reports it."""
    if values.spec.photo:  # undoing the pixel filter's blur can overshoot at a hard edge
        image = image + (jax.lax.stop_gradient if is_traced(image) else np.asarray)(xp.maximum(-image, 0))
    sensor = build_sensor(values)
    return read_out(sensor, image, seed) if sensor else image


def counts(values: Values, samples: Any, seed: Any) -> tuple[Any, Any]:
    samples = _count("samples", values.count("render.samples") if samples is None else samples)
    return samples, _count("seed", values.count("render.seed") if seed is None else seed)


def _count(name: str, value: Any) -> Any:
    if is_traced(value):
        return value
    return np.uint32(getattr(validate(Render, Document({name: plain(value)})), name))


@contextmanager
def _bar(total: int, shown: bool) -> Iterator[Progress | None]:
    if not shown:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc="rendering", unit=" samples", unit_scale=True) as bar:

        def advance(done: int) -> None:
            if done:
                bar.update(done)
            else:  # compiled: the time left should not count that
                bar.reset()

        yield advance
