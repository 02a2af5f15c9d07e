"""Splits a picture into jobs and runs them: on threads, or as a loop inside the caller's program."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxrt.core.record import is_traced, record
from jaxrt.rendering.wavefront import Count, Job, Setup, trace

CPU_LANES = 256  # their state stays in cache
CPU_SLOTS_PER_LANE = 32
MOST_LANES = 2**21
MOST_JOB_SAMPLES = 256  # in each pixel; it bounds the wait for progress or Ctrl-C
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

        def tile_mean(tile: Array) -> Array:
            def add_job(number: Array, total: Array) -> Array:
                start = number * MOST_JOB_SAMPLES
                job = Job(
                    plan.width, plan.height, seed, tile, tiles, start, jnp.minimum(samples - start, MOST_JOB_SAMPLES)
                )
                return total + trace(shot.setup, job, plan.lanes, plan.slots)

            jobs = (samples + MOST_JOB_SAMPLES - 1) // MOST_JOB_SAMPLES
            return lax.fori_loop(0, jobs, add_job, jnp.zeros((3, plan.slots), jnp.float32)) / samples

        return plan.develop(lax.map(tile_mean, jnp.arange(tiles, dtype=jnp.int32)))

    def shot(number: Array) -> Shot:
        return jax.tree.map(lambda shared, own: shared if own is None else own[number], first, differences)

    return lax.map(lambda number: picture(shot(number)), jnp.arange(count))


def _on_threads(shots: Sequence[Shot], plan: Plan, device: Any, progress: Progress | None) -> list[np.ndarray]:
    """XLA runs one loop on one core, so each core gets calls of its own."""
    tiles = plan.tiles(plan.threads)
    blank: tuple[np.ndarray, int] = (np.zeros((3, plan.slots), np.float32), 0)
    films = [[blank] * tiles for _ in shots]  # each tile's sum and its samples

    def run(task: _Task) -> np.ndarray:
        shot, (tile, first, count) = shots[task.shot], map(np.int32, task[1:])
        job = Job(
            np.int32(plan.width), np.int32(plan.height), np.uint32(shot.seed), tile, np.int32(tiles), first, count
        )
        with jax.default_device(device):
            return np.asarray(trace(shot.setup, job, plan.lanes, plan.slots))

    def picture(film: list[tuple[np.ndarray, int]]) -> np.ndarray:
        return plan.develop(np.stack([total / max(count, 1) for total, count in film]))

    run(_Task(0, 0, 0, 0))  # compile once, not once for each thread
    if progress:
        progress(0)
    tasks = (
        _Task(number, tile, *span)
        for number, shot in enumerate(shots)
        for span in _passes(int(shot.samples), plan)
        for tile in range(tiles)
    )
    try:
        for task, light in _in_order(run, tasks, plan.threads):
            total, count = films[task.shot][task.tile]
            films[task.shot][task.tile] = total + light, count + task.samples
            if progress:
                progress(len(range(task.tile, plan.pixels, tiles)) * task.samples)
    except KeyboardInterrupt:
        if len(shots) > 1 or not films[0][0][1]:
            raise
        raise Interrupted(picture(films[0]), min(count for _, count in films[0])) from None
    return [picture(film) for film in films]


class _Task(NamedTuple):
    shot: int
    tile: int
    first_sample: int
    samples: int


def _passes(samples: int, plan: Plan) -> Iterator[tuple[int, int]]:
    """Ranges of samples that double in length, so that the whole picture sharpens together."""
    first, opening = 0, 1 << (FIRST_PASS * plan.threads // plan.pixels // 2).bit_length()
    while first < samples:
        count = min(max(first, opening), MOST_JOB_SAMPLES, samples - first)
        yield first, count
        first += count


def _in_order(run: Callable[[T], R], tasks: Iterator[T], threads: int) -> Iterator[tuple[T, R]]:
    """Like `Executor.map`, but it looks only a little ahead, so memory is the same for any number of tasks."""
    pool, pending = ThreadPoolExecutor(threads), deque()
    try:
        for task in tasks:
            pending.append(pool.submit(lambda task: (task, run(task)), task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
