"""What the lens experiments share."""

from pathlib import Path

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
