"""Splits a picture into jobs and runs them: on threads, or as a loop inside the caller's program."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxrt.core.record import is_traced, record
from jaxrt.rendering.photon_pass import SAMPLES_PER_PASS, Photons, photon_pass
from jaxrt.rendering.wavefront import Count, Job, Setup, trace

CPU_LANES = 256  # their state stays in cache
CPU_SLOTS_PER_LANE = 32
MOST_LANES = 2**21
MOST_JOB_SAMPLES = 256  # in each pixel; it bounds the wait for progress or Ctrl-C
MOST_MAPS_AHEAD = 4
FIRST_PASS = 2**22  # samples for each thread, about a second's work: then there is a whole picture to keep

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int], object]  # told 0 once the code is compiled, then the number of samples just finished


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a render. `image` is the picture so far, with at least `samples` in every pixel."""

    def __init__(self, image: np.ndarray, samples: int) -> None:
        super().__init__(f"render interrupted after {samples} samples per pixel")
        self.image, self.samples = image, samples


@dataclass(frozen=True)
class Plan:
    """The static shape of a render."""

    width: int
    height: int
    lanes: int  # rays in flight on each thread
    slots: int  # room for pixels in a tile
    threads: int

    @staticmethod
    def make(width: int, height: int, lanes: int | None) -> "Plan":
        if jax.default_backend() == "cpu":
            lanes = lanes or CPU_LANES
            return Plan(width, height, lanes, lanes * CPU_SLOTS_PER_LANE, _cores())
        whole = min(width * height, MOST_LANES)
        return Plan(width, height, lanes or whole, whole, threads=1)

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def tiles(self, threads: int) -> int:
        """Enough tiles to hold the picture, and the same number for each thread."""
        return min(-(-self.pixels // (self.slots * threads)) * threads, self.pixels)

    def develop(self, means: Any) -> Any:
        """The picture, from a NumPy or JAX array of shape (tiles, 3, slots)."""
        return means.transpose(2, 0, 1).reshape(-1, 3)[: self.pixels].reshape(self.height, self.width, 3)


@record
class Shot:
    setup: Setup
    seed: Count
    samples: Count


def expose(shots: Sequence[Shot], plan: Plan, progress: Progress | None = None) -> list[Any]:
    """Each shot's mean in each pixel, (height, width, 3): tracers under a transformation, or else NumPy arrays.

    The shots must have the same structure, and so share one compilation.
    """
    # Inside a caller's `jit` even this comes back as a tracer, though all the arguments be concrete.
    probe = jax.device_put(np.int32(0))
    if not is_traced((probe, shots)):
        return _on_threads(shots, plan, probe.device, progress)
    differences = jax.tree.map(lambda *same: None if all(x is same[0] for x in same) else jnp.stack(same), *shots)
    return list(_in_program(shots[0], differences, len(shots), plan))


@partial(jax.jit, static_argnames=("count", "plan"))
def _in_program(first: Shot, differences: Any, count: int, plan: Plan) -> Array:
    tiles = plan.tiles(threads=1)

    # Batching the loop instead would multiply its width, and keep every picture waiting for the slowest.
    @sequential_vmap
    def picture(shot: Shot) -> Array:
        seed, samples = jnp.asarray(shot.seed).astype(jnp.uint32), jnp.asarray(shot.samples).astype(jnp.int32)

        world, stride = shot.setup.world, SAMPLES_PER_PASS if shot.setup.world.photons else MOST_JOB_SAMPLES

        def add_pass(number: Array, film: Array) -> Array:
            photons = world.photons and photon_pass(world, shot.setup.recolor, seed, number, plan.lanes)

            def light(tile: Array) -> Array:
                span = number * stride, jnp.minimum(samples - number * stride, stride)
                return trace(
                    shot.setup, photons, Job(plan.width, plan.height, seed, tile, tiles, *span), plan.lanes, plan.slots
                )

            return film + lax.map(light, jnp.arange(tiles, dtype=jnp.int32))

        blank = jnp.zeros((tiles, 3, plan.slots), jnp.float32)
        return plan.develop(lax.fori_loop(0, (samples + stride - 1) // stride, add_pass, blank) / samples)

    def shot(number: Array) -> Shot:
        return jax.tree.map(lambda shared, own: shared if own is None else own[number], first, differences)

    return lax.map(lambda number: picture(shot(number)), jnp.arange(count))


def _on_threads(shots: Sequence[Shot], plan: Plan, device: Any, progress: Progress | None) -> list[np.ndarray]:
    """XLA runs one loop on one core, so each core gets calls of its own."""
    tiles = plan.tiles(plan.threads)
    blank: tuple[np.ndarray, int] = (np.zeros((3, plan.slots), np.float32), 0)
    films = [[blank] * tiles for _ in shots]  # each tile's sum and its samples

    def shoot(span: _Span) -> Photons | None:
        shot = shots[span.shot]
        if shot.setup.world.photons is None:
            return None
        number = np.int32(span.first // SAMPLES_PER_PASS)
        with jax.default_device(device):
            return jax.block_until_ready(
                photon_pass(shot.setup.world, shot.setup.recolor, np.uint32(shot.seed), number, plan.lanes)
            )

    def run(task: tuple[_Span, Photons | None, int]) -> np.ndarray:
        span, photons, tile = task
        shot, size = shots[span.shot], map(np.int32, (plan.width, plan.height))
        job = Job(*size, np.uint32(shot.seed), *map(np.int32, (tile, tiles, span.first, span.samples)))
        with jax.default_device(device):
            return np.asarray(trace(shot.setup, photons, job, plan.lanes, plan.slots))

    def picture(film: list[tuple[np.ndarray, int]]) -> np.ndarray:
        return plan.develop(np.stack([total / max(count, 1) for total, count in film]))

    spans = (_Span(number, *span) for number, shot in enumerate(shots) for span in _passes(shot, plan))
    pool = ThreadPoolExecutor(plan.threads)
    try:
        lit = _in_order(pool, shoot, spans, ahead=min(plan.threads, MOST_MAPS_AHEAD))
        first = next(lit)
        run((_Span(0, 0, 0), first[1], 0))  # compile once, not once for each thread
        if progress:
            progress(0)
        tasks = ((span, photons, tile) for span, photons in chain([first], lit) for tile in range(tiles))
        for (span, _, tile), light in _in_order(pool, run, tasks, ahead=2 * plan.threads):
            total, count = films[span.shot][tile]
            films[span.shot][tile] = total + light, count + span.samples
            if progress:
                progress(len(range(tile, plan.pixels, tiles)) * span.samples)
    except KeyboardInterrupt:
        if len(shots) > 1 or not films[0][0][1]:
            raise
        raise Interrupted(picture(films[0]), min(count for _, count in films[0])) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [picture(film) for film in films]


class _Span(NamedTuple):
    """A range of one shot's samples."""

    shot: int
    first: int
    samples: int


def _passes(shot: Shot, plan: Plan) -> Iterator[tuple[int, int]]:
    """Ranges of samples that double in length, so that the whole picture sharpens together; or photon passes."""
    first, samples, opening = 0, int(shot.samples), 1 << (FIRST_PASS * plan.threads // plan.pixels // 2).bit_length()
    while first < samples:
        count = SAMPLES_PER_PASS if shot.setup.world.photons else min(max(first, opening), MOST_JOB_SAMPLES)
        yield first, min(count, samples - first)
        first += count


def _in_order(pool: Executor, run: Callable[[T], R], tasks: Iterator[T], ahead: int) -> Iterator[tuple[T, R]]:
    """Like `Executor.map`, but it looks only a little ahead, so memory is the same for any number of tasks."""
    pending = deque()
    for task in tasks:
        pending.append(pool.submit(lambda task: (task, run(task)), task))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
