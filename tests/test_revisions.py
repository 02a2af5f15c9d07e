"""A change to any picture needs a row in jaxrt/api/revisions.py, or stored work would pass for the new.

After adding one, run this file as a script: it stores anew the pictures on which other revisions now bear.
A change that leaves the converged picture as it was needs no row. Give the script that scene's name instead.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import box, diffuse, emissive, floor, picture, quad, scene, sphere

from jaxrt.api import revisions

STORED = Path(__file__).parent / "fixtures" / "revisions.npz"
LAMP = quad([-0.5, 3, -0.5], [1, 0, 0], [0, 0, 1], emissive(10))
VIEW = {"position": [0, 2, 4], "look_at": [0, 0.4, 0]}


def materials(_):
    objects = [
        floor(diffuse({"type": "checker"})),
        sphere([-1.1, 0.5, 0], 0.5, {"type": "metal", "color": [0.9, 0.6, 0.3], "roughness": 0.3}),
        sphere([0, 0.5, 0], 0.5, {"type": "glass"}),
        box([1.1, 0.4, 0], 0.8, {"type": "plastic", "color": [0.2, 0.3, 0.8]}),
        LAMP,
    ]
    lights = {"spot": {"type": "spot", "position": [2, 3, 2], "direction": [-2, -3, -2], "intensity": 10}}
    sky = {"type": "gradient", "bottom": 0, "top": 0.5}
    return scene(objects, VIEW | {"aperture": 0.2, "blades": 5}, (16, 12), 3, "tent", lights=lights, environment=sky)


def files(folder):
    np.save(folder / "t.npy", np.linspace(0, 1, 96).reshape(4, 8, 3))
    (folder / "m.obj").write_text("v -2 0 0\nv 2 0 0\nv 0 2 -1\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n")
    image = {"type": "image", "file": folder / "t.npy"}
    mesh = {"type": "mesh", "file": folder / "m.obj", "material": diffuse(image)}
    return scene([mesh], VIEW | {"focal_length_mm": 35, "f_number": 2}, (16, 12), 1, environment=image)


def photons(_):
    objects = [floor(diffuse(0.8)), sphere([0, 0.9, 0], 0.5, {"type": "glass"})]
    lights = {"bulb": {"type": "point", "position": [0, 3, -1], "intensity": 10}}
    return scene(objects, VIEW, (16, 12), 3, caustics="on", lights=lights).replace({"render.photons": 4096})


SCENES = [materials, files, photons]


def label(make, made):
    return " + ".join([make.__name__, *revisions.revisions_for(made)])


@pytest.mark.parametrize("make", SCENES)
def test_no_picture_changes_without_a_revision(make, tmp_path):
    made = make(tmp_path)
    with np.load(STORED) as stored:
        assert label(make, made) in stored, f"a new revision bears on this scene; run {__file__}"
        same = np.isclose(picture(made, 16), stored[label(make, made)], rtol=2e-3, atol=1e-4).all(axis=2)
    # On another processor, rounding may send the odd path past an edge.
    assert (~same).sum() <= 3, "this scene's picture has changed; add a revision that bears on it"


if __name__ == "__main__":
    old, new = dict(np.load(STORED)) if STORED.exists() else {}, {}
    for make in SCENES:
        with tempfile.TemporaryDirectory() as folder:
            name = label(make, made := make(Path(folder)))
            new[name] = old[name] if name in old and make.__name__ not in sys.argv else picture(made, 16)
    np.savez_compressed(STORED, **new)
