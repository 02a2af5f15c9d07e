"""Renders concrete scenes, one after another, on a pool of threads that never runs dry between them."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxrt.core.control import on_cpu
from jaxrt.core.precision import in_32_bits
from jaxrt.rendering.devices import Launcher, cores, devices, warn_of_unused_gpu
from jaxrt.rendering.film import Film
from jaxrt.rendering.photon_pass import SAMPLES_PER_PASS, Photons, photon_pass
from jaxrt.rendering.plan import MOST_JOB_SAMPLES, Plan, Shot
from jaxrt.rendering.wavefront import Job

MOST_MAPS_AHEAD = 4
FIRST_PASS = 2**22  # samples for each core, about a second's work: then there is a whole picture to keep
LONGEST_PASS = 16  # times that, which bounds what a crash can lose
CORES_PER_ACCELERATOR = 64

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int], object]  # told 0 once the code is compiled, then the number of samples just finished


@dataclass(eq=False)
class Order:
    """A picture to make. It ends with a `film` that has all its samples, or with an `error`."""

    shot: Shot
    plan: Plan
    film: Film = field(default_factory=Film)
    enough: Callable[[Film], bool] | None = None  # asked after each pass
    short_passes: bool = False  # so that it can stop soon after it has enough
    error: Exception | None = None
    done: bool = False
    tiles: list[np.ndarray] = field(default_factory=list)  # of the pass under way
    under_way: int = 0  # that pass's samples

    def picture(self) -> np.ndarray:
        if self.error:
            raise self.error
        return self.film.picture()

    def picture_so_far(self) -> np.ndarray | None:
        missing = self.plan.tiles(self.plan.ways) - len(self.tiles)
        if not self.tiles:
            return self.film.picture() if self.film.samples else None
        light = np.pad(self.tiles, [(0, missing), (0, 0), (0, 0)])
        counts = np.pad(np.full_like(self.tiles, self.under_way), [(0, missing), (0, 0), (0, 0)]) + self.film.samples
        return (self.film.total + self.plan.develop(light)) / np.maximum(self.plan.develop(counts), 1)


class _Pass(NamedTuple):
    order: Order
    first: int
    samples: int


class _Task(NamedTuple):
    of: _Pass
    call: tuple[Any, Photons | None, Job] | None  # None for an order with nothing left to do
    program: Any = None


def fulfil(orders: Iterable[Order], progress: Progress | None = None, threads: int | None = None) -> Iterator[Order]:
    """Each order as it ends, in turn. XLA runs one loop on one core, so each core gets calls of its own."""
    warn_of_unused_gpu()
    launcher = Launcher(devices())
    threads = threads or (max(cores() // len(launcher.devices), 1) if on_cpu() else 2)
    pool, clock = ThreadPoolExecutor(threads), time.perf_counter()

    @in_32_bits
    def shoot(one: _Pass) -> Photons | None:
        shot, number = one.order.shot, np.int32(one.first // SAMPLES_PER_PASS)
        with jax.default_device(launcher.devices[0]):
            made = photon_pass(
                shot.setup.world, shot.setup.recolor, np.uint32(int(shot.seed)), number, one.order.plan.lanes
            )
            return jax.block_until_ready(made)

    @in_32_bits
    def run(group: list[_Task], idle: bool = False) -> list[np.ndarray]:
        plan, calls = group[0].of.order.plan, [task.call for task in group if task.call]
        if not calls:
            return [np.zeros(0)]
        spare = (*calls[0][:2], Job(**vars(calls[0][2]) | {"samples": np.int32(0)}))
        calls = [] if idle else calls
        return launcher.run(
            calls + [spare] * (len(launcher.devices) * plan.side_by_side - len(calls)), plan.lanes, plan.slots
        )

    def compiled(groups: Iterator[list[_Task]]) -> Iterator[list[_Task]]:
        """Compile once, not once for each thread."""
        nonlocal clock
        seen = set()
        for group in groups:
            if group[0].program not in seen:
                seen.add(group[0].program)
                pool.submit(run, group, idle=True).exception()
                clock = time.perf_counter()
                if progress and len(seen) == 1:
                    progress(0)
            yield group

    try:
        passes = (one for order in orders for one in _passes(order))
        lit = _in_order(
            pool,
            shoot,
            passes,
            min(threads, MOST_MAPS_AHEAD),
            lambda one: bool(one.samples and one.order.shot.setup.world.photons),
        )
        groups = compiled(_grouped(_tasks(lit), len(launcher.devices)))
        for group, result in _in_order(pool, run, groups, 2 * threads, lambda _: True):
            assert result
            error = result.exception()
            for task, light in zip(group, [None] * len(group) if error else result.result(), strict=False):
                if not task.of.order.done:
                    started, clock = clock, time.perf_counter()
                    task.of.order.film.seconds += clock - started
                    _receive(task, light, error, progress)
                    if task.of.order.done:
                        yield task.of.order
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def program(order: Order) -> Any:
    """Equal for orders that share a compilation."""
    leaves, structure = jax.tree.flatten(order.shot.setup)
    return structure, tuple(map(np.shape, leaves)), order.plan.lanes, order.plan.slots, order.plan.side_by_side


def _receive(task: _Task, light: Any, error: Any, progress: Progress | None) -> None:
    order, plan = task.of.order, task.of.order.plan
    order.error = order.error or error
    if order.error or not task.call:
        order.done = True
        return
    order.tiles.append(light)
    order.under_way = task.of.samples
    if progress:
        progress(int(task.call[2].pixels) * task.of.samples)
    if len(order.tiles) == task.call[2].tiles:
        light, order.tiles = plan.develop(np.stack(order.tiles)), []
        order.film.add(light, task.of.samples)
        order.done = order.film.samples >= int(order.shot.samples) or bool(order.enough and order.enough(order.film))


def _passes(order: Order) -> Iterator[_Pass]:
    """Ranges of samples that double in length, so that the whole picture sharpens together; or photon passes."""
    plan, first, samples = order.plan, order.film.samples, int(order.shot.samples)
    opening = (
        1 << (FIRST_PASS * plan.ways * (1 if on_cpu() else CORES_PER_ACCELERATOR) // plan.pixels // 2).bit_length()
    )
    longest = min(opening, SAMPLES_PER_PASS) if order.short_passes else min(opening * LONGEST_PASS, MOST_JOB_SAMPLES)
    if first >= samples:
        yield _Pass(order, first, 0)
    while first < samples and not order.done:
        count = SAMPLES_PER_PASS if order.shot.setup.world.photons else min(max(first, opening), longest)
        yield _Pass(order, first, min(count, samples - first))
        first += count


def _tasks(lit: Iterator[tuple[_Pass, Future | None]]) -> Iterator[_Task]:
    for one, photons in lit:
        order, plan = one.order, one.order.plan
        order.error = order.error or (photons.exception() if photons else None)  # type: ignore
        if order.error or not one.samples:
            yield _Task(one, None)
            continue
        tiles, key = plan.tiles(plan.ways), program(order)
        for tile in range(tiles):
            width, height, *place = np.array([plan.width, plan.height, tile, tiles, one.first, one.samples], np.int32)
            job = Job(width, height, np.uint32(int(order.shot.seed)), *place)
            yield _Task(one, (order.shot.setup, photons and photons.result(), job), key)


def _grouped(tasks: Iterator[_Task], device_count: int) -> Iterator[list[_Task]]:
    """Runs of tasks that can be launched as one."""
    group: list[_Task] = []
    kind = None
    for task in tasks:
        size = device_count * task.of.order.plan.side_by_side if task.call else 1
        own = size > 1 and (
            task.program,
            [id(leaf) for leaf in jax.tree.leaves(task.call) if isinstance(leaf, jax.Array)],
        )
        if group and own != kind:
            yield group
            group = []
        group, kind = [*group, task], own
        if len(group) == size:
            yield group
            group = []
    if group:
        yield group


def _in_order(
    pool: Executor, run: Callable[[T], R], tasks: Iterator[T], ahead: int, needed: Callable[[T], bool]
) -> Iterator[tuple[T, Future[R] | None]]:
    """Like `Executor.map`, but it looks only a little ahead, so memory is the same for any number of tasks."""
    pending: deque[tuple[T, Future[R] | None]] = deque()
    for task in tasks:
        pending.append((task, pool.submit(run, task) if needed(task) else None))
        while pending and (len(pending) > ahead or pending[0][1] is None):
            yield pending.popleft()
    yield from pending
