"""What to render, and how a picture is cut up to suit the device."""

import os
from dataclasses import dataclass
from typing import Any

from jaxrt.core.control import on_cpu
from jaxrt.core.record import record
from jaxrt.rendering.wavefront import Count, Setup

CPU_LANES = 256  # their state stays in cache
CPU_SLOTS_PER_LANE = 32
MOST_LANES = 2**21
MOST_JOB_SAMPLES = 256  # in each pixel; it bounds the wait for progress or Ctrl-C


@record
class Shot:
    setup: Setup
    seed: Count
    samples: Count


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
        if on_cpu():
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


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
