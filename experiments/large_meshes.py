"""Loading, building and rendering meshes of 100,000 and a million triangles, beside Mitsuba.

python experiments/large_meshes.py
"""

import json
import tempfile
from functools import partial
from pathlib import Path

import generated
import rival
from common import print_row, process, seconds

import jaxrt

if __name__ == "__main__":
    print_row(
        "Triangles", "Format", "Load and build (s)", "Mitsuba's", "Render (s)", "Mitsuba's", "Peak (MB)", header=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for triangles, ending in ((100_000, "ply"), (1_000_000, "ply"), (1_000_000, "obj")):
            spec = generated.model(folder, triangles, ending) | {"film": {"width": 320, "height": 240}}
            scene = jaxrt.load(spec)
            built = rival.translate(scene, "independent")
            jobs = (
                partial(jaxrt.load, spec),
                partial(rival.translate, scene),
                partial(jaxrt.render, scene, 32),
                partial(rival.render, built, 32, 0),
            )
            times = [f"{seconds(job, 2 if number < 2 else 3):.2f}" for number, job in enumerate(jobs)]
            (folder / "scene.json").write_text(json.dumps(scene.to_dict()))
            _, peak = process(
                "-m",
                "jaxrt",
                "render",
                folder / "scene.json",
                "-o",
                folder / "a.png",
                "-q",
                "--set",
                "render.samples=1",
            )
            print_row(f"{triangles:,}", ending.upper(), *times, f"{peak:.0f}")
