"""Runs a picture's jobs: on threads, or as a loop inside the caller's program."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxrt.core.record import is_traced
from jaxrt.rendering.photon_pass import SAMPLES_PER_PASS, photon_pass
from jaxrt.rendering.plan import MOST_JOB_SAMPLES, Plan, Shot
from jaxrt.rendering.threads import Order, fulfil
from jaxrt.rendering.wavefront import Job, trace


def is_concrete(tree: Any) -> bool:
    # Inside a caller's `jit` even this comes back as a tracer, though all the arguments be concrete.
    return not is_traced((jax.device_put(np.int32(0)), tree))


def expose(shots: Sequence[Shot], plan: Plan) -> list[Any]:
    """Each shot's mean in each pixel, (height, width, 3): tracers under a transformation, or else NumPy arrays.

    The shots must have the same structure, and so share one compilation.
    """
    if is_concrete(shots):
        return [order.picture() for order in fulfil(Order(shot, plan) for shot in shots)]
    differences = jax.tree.map(lambda *same: None if all(x is same[0] for x in same) else jnp.stack(same), *shots)
    return list(_in_program(shots[0], differences, len(shots), plan))


@partial(jax.jit, static_argnames=("count", "plan"))
def _in_program(first: Shot, differences: Any, count: int, plan: Plan) -> Array:
    tiles = plan.tiles(ways=1)

    # Batching the loop instead would multiply its width, and keep every picture waiting for the slowest.
    @sequential_vmap
    def picture(shot: Shot) -> Array:
        seed, samples = jnp.asarray(shot.seed).astype(jnp.uint32), jnp.asarray(shot.samples).astype(jnp.int32)
        world, stride = shot.setup.world, SAMPLES_PER_PASS if shot.setup.world.photons else MOST_JOB_SAMPLES

        def add_pass(number: Array, film: Array) -> Array:
            photons = world.photons and photon_pass(world, shot.setup.recolor, seed, number, plan.lanes)

            def light(tile: Array) -> Array:
                span = number * stride, jnp.minimum(samples - number * stride, stride)
                job = Job(plan.width, plan.height, seed, tile, tiles, *span)
                return trace(shot.setup, photons, job, plan.lanes, plan.slots)

            return film + lax.map(light, jnp.arange(tiles, dtype=jnp.int32))

        blank = jnp.zeros((tiles, 3, plan.slots), jnp.float32)
        return plan.develop(lax.fori_loop(0, (samples + stride - 1) // stride, add_pass, blank) / samples)

    def shot(number: Array) -> Shot:
        return jax.tree.map(lambda shared, own: shared if own is None else own[number], first, differences)

    return lax.map(lambda number: picture(shot(number)), jnp.arange(count))
