"""What to render, and how a picture is cut up to suit the device."""

from dataclasses import dataclass
from typing import Any

from jaxrt.core.control import on_cpu
from jaxrt.core.record import record
from jaxrt.rendering.devices import cores, devices, lane_budget
from jaxrt.rendering.wavefront import Count, Setup

CPU_LANES = 256  # their state stays in cache
CPU_SLOTS_PER_LANE = 32
MOST_JOB_SAMPLES = 256  # in each pixel; it bounds the wait for progress or Ctrl-C
MOST_SIDE_BY_SIDE = 64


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
    lanes: int  # rays in flight in each job
    slots: int  # room for pixels in a tile
    ways: int  # the threads or devices that share each pass
    side_by_side: int = 1  # jobs that run as one, on each device

    @staticmethod
    def make(width: int, height: int, lanes: int | None, among_many: bool = False) -> "Plan":
        """A picture `among_many` need not fill the machine alone. Its cut is then the same on any number of cores."""
        if on_cpu():
            lanes = lanes or CPU_LANES
            return Plan(
                width,
                height,
                lanes,
                lanes * CPU_SLOTS_PER_LANE,
                1 if among_many else max(cores() // len(devices()), 1) * len(devices()),
            )
        ways, budget = len(devices()), lane_budget()
        slots = min(-(-width * height // ways), budget)
        return Plan(
            width, height, lanes or slots, slots, ways, min(budget // slots, MOST_SIDE_BY_SIDE) if among_many else 1
        )

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def tiles(self, ways: int) -> int:
        """Enough tiles to hold the picture, and the same number for each way."""
        return min(-(-self.pixels // (self.slots * ways)) * ways, self.pixels)

    def develop(self, means: Any) -> Any:
        """The picture, from a NumPy or JAX array of shape (tiles, 3, slots)."""
        return means.transpose(2, 0, 1).reshape(-1, 3)[: self.pixels].reshape(self.height, self.width, 3)
