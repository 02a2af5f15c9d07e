"""What the experiments share."""

import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

import jaxrt

FOCUS, APERTURE, F_NUMBER = "camera.focus_distance", "camera.aperture", "camera.f_number"


def small_scenes() -> dict[str, jaxrt.Scene]:
    """Silhouettes alone; glass and metal; and bright points through a photographic lens."""
    widths = {"flat_spheres": 128, "depth_of_field": 160, "lanterns": 160}
    scenes = {name: jaxrt.load(f"example:{name}", {"render.caustics": "off"}) for name in widths}
    return {name: scene.replace({"film.scale": widths[name] / scene.film.width}) for name, scene in scenes.items()}


def lens_of(scene: jaxrt.Scene) -> dict[str, float]:
    """Its focus, then its aperture or f-number."""
    camera = scene.to_dict()["camera"]
    return {key: camera[name] for key in (FOCUS, APERTURE, F_NUMBER) if (name := key.removeprefix("camera.")) in camera}


def relative_errors(result: jaxrt.FitResult, truth: dict[str, float]) -> np.ndarray:
    return np.array([result.values[key] / value - 1 for key, value in truth.items()])


def save(figure: Figure, name: str) -> None:
    Path("out").mkdir(exist_ok=True)
    figure.savefig(f"out/{name}.png", dpi=100)
    print(f"\nwrote out/{name}.png")


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The least of some rounds."""
    return min(timeit.repeat(lambda: jax.block_until_ready(work()), number=1, repeat=rounds))


def process(*arguments: object, cache: Path | None = None) -> tuple[float, float]:
    """The seconds and peak megabytes of a Python process. `cache` is its folder for compiled code."""
    environment = os.environ | ({"XDG_CACHE_HOME": str(cache), "HOME": str(cache)} if cache else {})
    # A process inherits its parent's peak, so a small one stands between.
    meter = [sys.executable, Path(__file__).with_name("meter.py"), sys.executable, *map(str, arguments)]
    time, peak = subprocess.run(meter, env=environment, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(time), float(peak)


def print_row(*cells: object, header: bool = False) -> None:
    print(f"| {' | '.join(map(str, cells))} |" + f"\n{'|---' * len(cells)}|" * header, flush=True)
