"""Splits a picture into jobs and runs them: on threads, or as a loop inside the caller's program."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxrt.camera.thin_lens import Camera
from jaxrt.core.record import is_traced
from jaxrt.rendering.wavefront import Count, Job, trace
from jaxrt.scene.world import World

CPU_LANES = 256  # their state stays in cache
CPU_SLOTS_PER_LANE = 32
MOST_LANES = 2**21
MOST_JOB_SAMPLES = 256  # in each pixel; it bounds the wait for progress or Ctrl-C
FIRST_PASS = 2**22  # samples for each thread, about a second's work: then there is a whole picture to keep

Progress = Callable[[int], object]  # told 0 once the code is compiled, then the number of samples just finished


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a render. `image` is the picture so far, with at least `samples` in every pixel."""

    def __init__(self, image: Array, samples: int) -> None:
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


def expose(
    world: World, camera: Camera, seed: Count, samples: Count, plan: Plan, progress: Progress | None = None
) -> Array:
    """The mean of `samples` samples in each pixel: (height, width, 3)."""
    # Inside a caller's `jit` even this comes back as a tracer, though all the arguments be concrete.
    probe = jax.device_put(np.int32(0))
    if is_traced((probe, world, camera, seed, samples)):
        return _in_program(world, camera, seed, samples, plan)
    return _on_threads(world, camera, int(seed), int(samples), plan, probe.device, progress)


@partial(jax.jit, static_argnames="plan")
def _in_program(world: World, camera: Camera, seed: Count, samples: Count, plan: Plan) -> Array:
    tiles = plan.tiles(threads=1)

    # Batching the loop instead would multiply its width, and keep every picture waiting for the slowest.
    @sequential_vmap
    def picture(world: World, camera: Camera, seed: Array, samples: Array) -> Array:
        def tile_mean(tile: Array) -> Array:
            def add_job(number: Array, total: Array) -> Array:
                first = number * MOST_JOB_SAMPLES
                job = Job(
                    plan.width, plan.height, seed, tile, tiles, first, jnp.minimum(samples - first, MOST_JOB_SAMPLES)
                )
                return total + trace(world, camera, job, plan.lanes, plan.slots)

            jobs = (samples + MOST_JOB_SAMPLES - 1) // MOST_JOB_SAMPLES
            return lax.fori_loop(0, jobs, add_job, jnp.zeros((3, plan.slots), jnp.float32)) / samples

        return plan.develop(lax.map(tile_mean, jnp.arange(tiles, dtype=jnp.int32)))

    return picture(world, camera, jnp.asarray(seed).astype(jnp.uint32), jnp.asarray(samples).astype(jnp.int32))


def _on_threads(
    world: World, camera: Camera, seed: int, samples: int, plan: Plan, device: Any, progress: Progress | None
) -> Array:
    """XLA runs one loop on one core, so each core gets calls of its own."""
    tiles = plan.tiles(plan.threads)
    film = [(np.zeros((3, plan.slots), np.float32), 0)] * tiles  # each tile's sum and its samples
    blank = Job(plan.width, plan.height, seed, 0, tiles, 0, 0)

    def run(job: Job) -> np.ndarray:
        arrays = replace(jax.tree.map(lambda n: np.int32(n % 2**31), job), seed=np.uint32(seed))
        with jax.default_device(device):
            return np.asarray(trace(world, camera, arrays, plan.lanes, plan.slots))

    def picture() -> Array:
        return jax.device_put(plan.develop(np.stack([total / max(count, 1) for total, count in film])))

    run(blank)  # compile once, not once for each thread
    if progress:
        progress(0)
    jobs = (
        replace(blank, tile=t, first_sample=first, samples=n)
        for first, n in _passes(samples, plan)
        for t in range(tiles)
    )
    try:
        for job, light in _in_order(run, jobs, plan.threads):
            total, count = film[int(job.tile)]
            film[int(job.tile)] = total + light, count + int(job.samples)
            if progress:
                progress(int(job.pixels * job.samples))
    except KeyboardInterrupt:
        if not any(count for _, count in film):
            raise
        raise Interrupted(picture(), min(count for _, count in film)) from None
    return picture()


def _passes(samples: int, plan: Plan) -> Iterator[tuple[int, int]]:
    """Ranges of samples that double in length, so that the whole picture sharpens together."""
    first, opening = 0, 1 << (FIRST_PASS * plan.threads // plan.pixels // 2).bit_length()
    while first < samples:
        count = min(max(first, opening), MOST_JOB_SAMPLES, samples - first)
        yield first, count
        first += count


def _in_order(run: Callable[[Job], np.ndarray], jobs: Iterator[Job], threads: int) -> Iterator[tuple[Job, np.ndarray]]:
    """Like `Executor.map`, but it looks only a little ahead, so memory is the same for any number of jobs."""
    pool, pending = ThreadPoolExecutor(threads), deque()
    try:
        for job in jobs:
            pending.append(pool.submit(lambda job: (job, run(job)), job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
