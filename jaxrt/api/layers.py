"""`render_layers`: what lies behind each pixel, beside its colour."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrt.api.pictures import caustics_alone, first_seen, pictures
from jaxrt.api.rendering import counts
from jaxrt.api.scene import Scene
from jaxrt.assemble import Values
from jaxrt.assemble.world import shapes_by_row
from jaxrt.config.keys import LAYERS, check_layers
from jaxrt.core.precision import in_32_bits
from jaxrt.core.record import is_traced
from jaxrt.core.vector import Vec
from jaxrt.errors import Fault, InputError
from jaxrt.sampling.sobol import fork

REPEATS = 4  # renders behind the variance


@in_32_bits
def render_layers(
    scene: Scene, names: Sequence[str] = LAYERS, samples: Any = None, seed: Any = None
) -> dict[str, Array]:
    """Each named layer: (height, width), or (height, width, 3) for a colour or a direction.

    `samples` and `seed` bear only on `caustics` and `variance`. Layers have no derivatives.
    """
    names = check_layers([names] if isinstance(names, str) else names)
    values = jax.tree.map(lambda leaf: _without_derivative(leaf) if is_traced(leaf) else leaf, scene.values)
    settings = values.spec.render
    if samples is None and (settings.time_limit or settings.noise_level) and {"caustics", "variance"} & set(names):
        raise InputError(Fault("the caustics and variance layers need a fixed sample count, not a limit", "render"))
    samples, seed = counts(values, samples, seed)
    layers = _geometric(values) if set(names) - {"caustics", "variance"} else {}
    if "caustics" in names:
        layers["caustics"] = jnp.asarray(caustics_alone(values, samples, seed))
    if "variance" in names:
        seeds = [seed, *(fork(seed ^ np.uint32(n)) for n in range(1, REPEATS))]
        layers["variance"] = jnp.stack(pictures([values], samples, seeds)).var(axis=0, ddof=1)
    return {name: layers[name] for name in names}


@jax.custom_jvp
def _without_derivative(value: Array) -> Array:
    return value


@_without_derivative.defjvp
def _refuse(*_: Any) -> Any:
    raise InputError(Fault("layers have no derivatives; only jaxrt.render has"))


def _geometric(values: Values) -> dict[str, Array]:
    width, height = values.spec.film.size
    hits = first_seen(values, np.arange(height), np.arange(width))
    numbers = {name: number for number, name in enumerate(values.spec.objects)}
    ids = np.array([*(numbers[name] for name in shapes_by_row(values.spec)), -1], np.int32)

    def shaped(layer: Any) -> Array:
        if isinstance(layer, Vec):
            return jnp.stack([layer.x, layer.y, layer.z], axis=1).reshape(height, width, 3)
        return layer.reshape(height, width)

    layers = {name: getattr(hits, name) for name in ("depth", "distance", "normal", "albedo", "coc")}
    return {name: shaped(layer) for name, layer in (layers | {"object_id": jnp.asarray(ids)[hits.shape]}).items()}
