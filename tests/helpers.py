"""Short ways to write scenes."""

import subprocess
import sys
from contextlib import contextmanager

import jax
import numpy as np

import jaxrt

UNIT_SKY = {"type": "constant", "radiance": 1}


def diffuse(color):
    return {"type": "diffuse", "color": color}


def emissive(radiance, **more):
    return {"type": "emissive", "radiance": radiance} | more


def sphere(center, radius, material):
    return {"type": "sphere", "center": center, "radius": radius, "material": material}


def quad(corner, edge_u, edge_v, material):
    return {"type": "quad", "corner": corner, "edge_u": edge_u, "edge_v": edge_v, "material": material}


def box(center, size, material, **more):
    return {"type": "box", "center": center, "size": size, "material": material} | more


def floor(material):
    return {"type": "plane", "point": [0, 0, 0], "normal": [0, 1, 0], "material": material}


def scene(objects=(), camera=(), size=(16, 16), bounces=8, filter="box", **sections):
    return jaxrt.load(
        {
            "camera": {"position": [0, 0, 4], "look_at": [0, 0, 0]} | dict(camera),
            "film": {"width": size[0], "height": size[1], "filter": filter},
            "render": {"max_bounces": bounces, "caustics": sections.pop("caustics", "off")},
            "objects": {f"o{i}": shape for i, shape in enumerate(objects)},
        }
        | sections
    )


def picture(scene, samples=64, seed=0):
    return np.asarray(jaxrt.render(scene, samples, seed))


def command(*arguments, **options):
    line = [sys.executable, "-m", "jaxrt", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


@contextmanager
def compilations():
    """A list that gains an entry for each program that XLA compiles."""
    seen = []

    def listen(event, *_, **__):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def derivative(scene, key, value, samples, seed=0):
    return np.asarray(jax.jacfwd(lambda x: jaxrt.render(scene.replace({key: x}), samples, seed))(float(value)))


def slope_on_differences(scene, key, value, step, samples):
    a, b = (
        (
            picture(scene.replace({key: value + step}), samples, seed)
            - picture(scene.replace({key: value - step}), samples, seed)
        )
        / (2 * step)
        for seed in (1, 2)
    )
    return (derivative(scene, key, value, samples) * (a + b)).sum() / (2 * a * b).sum()
