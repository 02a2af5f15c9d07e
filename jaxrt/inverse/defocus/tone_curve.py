"""A JPEG's tone curve. Blur mixes light before the curve, so the pictures agree best once it is undone."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxrt.inverse.defocus.blur import Blur
from jaxrt.inverse.defocus.stack import Stack
from jaxrt.inverse.defocus.sweep import PlaneSweep
from jaxrt.io.tone import from_srgb, to_display

CODES = np.linspace(0, 1, 256)
TRIAL, REACH = 0.3, 0.8  # the size of the curve's two numbers in the trials, and the most that they can have
LEAST_GAIN = 0.05  # the share of the residual that a curve must remove; edges in depth can feign half as much


def light_of(shape: np.ndarray) -> np.ndarray:
    """For each of `CODES`. The shape's numbers lift the middle, and add an S; with both at 0 it is sRGB."""
    return from_srgb(CODES + CODES * (1 - CODES) * (shape[0] + shape[1] * (1 - 2 * CODES)))


def undone(stack: Stack, shape: np.ndarray) -> Stack:
    """The stack was read as sRGB."""
    change = np.interp(stack.pictures, from_srgb(CODES), light_of(shape) - from_srgb(CODES))
    return replace(stack, pictures=stack.pictures + change.astype(np.float32))


def find_curve(sweep: PlaneSweep, blurs: Sequence[Blur], vergence: np.ndarray) -> np.ndarray:
    """Each part's cost is nearly a quadratic in the shape, which nine trials give."""
    stack = sweep.stack
    codes = to_display(stack.pictures.mean(axis=(0, 3)), "none")

    def costs(shape: np.ndarray) -> np.ndarray:
        """In codes, so that a curve gains nothing by flattening the picture."""
        slope = np.interp(codes, CODES, np.gradient(light_of(shape), CODES))
        return PlaneSweep(undone(stack, shape)).unexplained(blurs, vergence) / sweep.pooled(slope**2)

    def terms(shapes: np.ndarray) -> np.ndarray:
        a, b = shapes.T
        return np.c_[np.ones_like(a), a, b, a * a, a * b, b * b]

    trials, fine = (
        np.array([*itertools.product(np.linspace(-x, x, n), repeat=2)]) for x, n in ((TRIAL, 3), (REACH, 41))
    )
    fine = fine[[np.diff(light_of(shape)).min() > 1e-5 for shape in fine]]  # a curve must rise
    found = np.array([costs(shape) for shape in trials])
    # A curve shows only where blur has mixed codes that are far apart.
    mixed = sweep.pooled(to_display(sweep.grey, "none").var(axis=0)) * sweep.weight
    step = max(round((sweep.weight.size / 4000) ** 0.5), 1)
    found, weight = found[:, ::step, ::step].reshape(len(trials), -1), mixed[::step, ::step].ravel()
    fitted = (terms(fine) @ np.linalg.lstsq(terms(trials), found, rcond=None)[0]).clip(found.min(axis=0) / 4)
    scores = np.log(fitted + np.median(found[4]) + 1e-30) @ weight / (weight.sum() or 1)
    return fine[scores.argmin()] if scores.min() < scores[abs(fine).sum(axis=1).argmin()] - LEAST_GAIN else np.zeros(2)
