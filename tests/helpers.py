"""Short ways to write scenes."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxrt

AT_ORIGIN = {"position": [0, 0, 0], "look_at": [0, 0, -1]}
ASSETS = Path(__file__).parent.parent / "configs" / "assets"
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


def furnace(scene, samples):
    """The picture of objects that should vanish under a unit sky, which it would also show if they were missing."""
    assert picture(scene.replace({"render.max_bounces": 0}), 1).mean() < 0.95, "the objects are not in view"
    return picture(scene, samples)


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


def assert_same_derivative(found, expected):
    """Each is a pair of pictures whose noise is independent, and so drops out of their products.

    The slope of `found` on `expected` must be within 3% of 1. Their difference must be under 10% of `expected`, in
    root mean square, with two standard errors to spare: pictures too noisy to show that fail too. It is returned.
    """
    (c, d), (a, b) = np.asarray(found, float), np.asarray(expected, float)
    power = (a * b).sum()
    assert power > 0, "the expected derivative is zero, or lost in its noise"
    slope = ((c + d) * (a + b)).sum() / (4 * power)
    squares = ((c - a) * (d - b) + (c - b) * (d - a)).sum(axis=-1) / (2 * power)  # a pixel's channels share noise
    residual = np.sqrt(np.maximum(squares.sum(), 0))
    bound = np.sqrt(residual**2 + 2 * np.linalg.norm(squares))
    figures = f"slope {slope:.3f}; residual {residual:.1%}, or up to {bound:.1%} given the noise"
    assert abs(slope - 1) <= 0.03 and bound < 0.1, figures
    return residual


def assert_matches_differences(scene, key, value, step, samples):
    """The derivative picture against central differences."""
    above, below = (scene.replace({key: x}) for x in (value + step, value - step))
    differences = [(picture(above, samples, seed) - picture(below, samples, seed)) / (2 * step) for seed in (1, 2)]
    assert_same_derivative([derivative(scene, key, value, samples // 2, seed) for seed in (0, 3)], differences)


class Slopes:
    """A scene's derivatives by several keys, which share one compilation. A key's direction is random."""

    def __init__(self, scene, steps, samples):
        random, self.scene, self.samples = np.random.default_rng(0), scene, samples
        self.values = {key: np.float32(scene[key]) for key in steps}
        self.steps = {k: np.float32(steps[k] * random.choice([-1, 1], v.shape)) for k, v in self.values.items()}

    def render(self, values, samples, seed):
        return jaxrt.render(self.scene.replace(values), samples, seed)

    def forward(self, key, samples, seed):
        alone = {own: step * (own == key) for own, step in self.steps.items()}
        return np.asarray(jax.jvp(lambda values: self.render(values, samples, seed), [self.values], [alone])[1])

    def assert_matches_differences(self, key, samples=None):
        samples, ends = samples or self.samples, [{key: self.values[key] + side * self.steps[key]} for side in (1, -1)]
        differences = [np.subtract(*(self.render(end, samples, seed) for end in ends)) / 2 for seed in (1, 2)]
        assert assert_same_derivative([self.forward(key, samples, seed) for seed in (0, 3)], differences) < 0.05

    def assert_transposes(self):
        """Reverse mode gives just what forward mode does, with the same noise."""
        image, pull_back = jax.vjp(lambda values: self.render(values, 4, 0), self.values)
        [gradients] = pull_back(weights := np.random.default_rng(1).random(image.shape, np.float32))
        for key, step in self.steps.items():
            terms = self.forward(key, 4, 0) * weights
            assert np.sum(gradients[key] * step) == pytest.approx(
                terms.sum(), abs=1e-3 * float(np.linalg.norm(terms))
            ), key


def mesh(file, material=None, **more):
    return {"type": "mesh", "file": file, "material": material} | more


def layers(scene, *names):
    found = jax.device_get(jaxrt.render_layers(scene, names))
    return [found[name] for name in names] if len(names) > 1 else found[names[0]]


def spot(image, channel=0):
    """The centroid, in pixels right and up from the picture's centre, and the covariance about it."""
    height, width = image.shape[:2]
    y, x = np.indices((height, width)).reshape(2, -1)
    places, weights = np.array([x - (width - 1) / 2, (height - 1) / 2 - y]), image[..., channel].ravel().astype(float)
    return np.average(places, axis=1, weights=weights), np.cov(places, aweights=weights, ddof=0)


def refusal(work, *arguments, **options):
    with pytest.raises(jaxrt.InputError) as caught:
        work(*arguments, **options)
    return str(caught.value)


def written(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
