"""Fits from a jittered grid of 40 starts, each with its own seed, to targets that Mitsuba rendered.

python experiments/fit_starts.py
"""

import numpy as np
import rival
from common import F_NUMBER, lens_of, relative_errors, save, small_scenes
from matplotlib.figure import Figure

import jaxrt

TARGET_SAMPLES = 256

if __name__ == "__main__":
    cells = np.indices((8, 5)).reshape(2, -1).T
    low, high = np.array([0.2, 0.1]), np.array([7, 3])  # focus and aperture, over the truth
    starts = low * (high / low) ** ((cells + np.random.default_rng(0).random(cells.shape)) / (8, 5))
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    print(f"| Scene | Within 1% and 2% | Worst focus | Worst aperture |\n{'|---' * 4}|")
    for axes, (name, scene) in zip(figure.subplots(1, 3), small_scenes().items(), strict=True):
        truth, translated = lens_of(scene), rival.translate(scene)
        power = np.array([1, -1 if F_NUMBER in truth else 1])
        errors = []
        for seed, start in enumerate(starts):
            target = rival.render(translated, TARGET_SAMPLES, seed)
            guess = dict(zip(truth, list(truth.values()) * start**power, strict=True))
            result = jaxrt.fit(scene.replace(guess), target, list(truth), seed=seed)
            errors.append(abs(relative_errors(result, truth)))
            visited = [*(step["values"] for step in result.history), result.values]
            steps = np.array([[values[key] / truth[key] for key in truth] for values in visited]) ** power
            color = "tab:green" if (errors[-1] < (0.01, 0.02)).all() else "tab:red"
            axes.loglog(*np.vstack([start, steps]).T, "o-", color=color, markevery=[0], alpha=0.5)
        axes.set(title=name, xlabel="focus / truth", ylabel="aperture / truth")
        axes.tick_params(which="minor", labelbottom=False)
        good, worst = (np.array(errors) < (0.01, 0.02)).all(1).sum(), np.max(errors, axis=0)
        print(
            f"| {name} | {good} of {len(starts)} | {worst[0]:.2%} | {worst[1]:.2%} |",
            flush=True,
        )
    save(figure, "fit_starts")
