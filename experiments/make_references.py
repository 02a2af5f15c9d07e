"""Render the Mitsuba 3 pictures that the tests compare with.

python experiments/make_references.py
"""

from pathlib import Path

import numpy as np
import rival

import jaxrt

FOLDER = Path(__file__).parent.parent / "tests" / "references"
PASSES, SAMPLES = 32, 1024

if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.yaml")):
        translated = rival.translate(jaxrt.load(path))
        passes = np.array([rival.render(translated, SAMPLES, seed) for seed in range(PASSES)])
        np.savez_compressed(path.with_suffix(".npz"), mean=passes.mean(0), variance=passes.var(0, ddof=1) / PASSES)
        print(path.stem, flush=True)
