"""Renders concrete scenes on a thread for each core, with progress, and keeps the picture on Ctrl-C."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxrt.rendering.photon_pass import SAMPLES_PER_PASS, Photons, photon_pass
from jaxrt.rendering.plan import MOST_JOB_SAMPLES, Plan, Shot
from jaxrt.rendering.wavefront import Job, trace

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


def on_threads(shots: Sequence[Shot], plan: Plan, device: Any, progress: Progress | None) -> list[np.ndarray]:
    """XLA runs one loop on one core, so each core gets calls of its own."""
    tiles = plan.tiles(plan.threads)
    blank = np.zeros((3, plan.slots), np.float32), 0
    films: list[list[tuple[np.ndarray, int]]] = [[blank for _ in range(tiles)] for _ in shots]  # sums and samples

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
        shot, whole = shots[span.shot], np.int32
        size, samples = (whole(plan.width), whole(plan.height)), (whole(span.first), whole(span.samples))
        job = Job(*size, np.uint32(shot.seed), whole(tile), whole(tiles), *samples)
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
