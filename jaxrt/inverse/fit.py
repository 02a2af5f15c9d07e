"""`fit`: align, search, refine, judge."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxrt.api.pictures import depths
from jaxrt.api.scene import Scene
from jaxrt.assemble import Values
from jaxrt.assemble.camera import Optics
from jaxrt.config.document import Document, plain
from jaxrt.config.fit_file import FitOptions
from jaxrt.config.model import validate
from jaxrt.inverse.newton import newton_step
from jaxrt.inverse.objective import Objective
from jaxrt.inverse.parameters import APERTURES, FOCUS, Parameters, check_free
from jaxrt.inverse.refine import NEARBY, refine
from jaxrt.inverse.result import Comparison, FitResult, verdict
from jaxrt.inverse.search import lens_point, search
from jaxrt.inverse.views import Observation, View, observe

LARGE = 200_000  # pixels; beyond this, the first steps need fewer samples in each


def fit(
    scene: Scene,
    target: Any,
    free: Sequence[str],
    *,
    bounds: Mapping[str, Sequence[float]] | None = None,
    mask: Any = None,
    max_samples: int | None = None,
    seed: int | None = None,
    progress: bool = False,
) -> FitResult:
    """Find the values of the `free` keys at which the scene's picture is the target.

    `target` is an array, a path or a `View`; or a list of those, which then share the free values.
    `bounds` maps keys to (low, high). `mask` serves each view that has none of its own.
    """
    given = {"free": free, "bounds": bounds, "max_samples": max_samples, "seed": seed}
    options = validate(FitOptions, Document(plain(given)))
    observations = prepare(scene, target, options, mask)

    def say(stage: str, point: np.ndarray) -> None:
        if progress:
            found = "  ".join(f"{key} {np.round(value, 4)}" for key, value in parameters.values(point).items())
            print(f"{stage:>14}: {found}", file=sys.stderr)

    first = observations[0].scene.values
    vergences = _vergences(first)
    parameters = Parameters(first, options.free, options.bounds, float(np.median(vergences)))
    objective = Objective(observations, parameters, options.seed)
    samples = min(4 if objective.target.size > 3 * LARGE else 16, options.max_samples)

    say("start", parameters.start)
    starts, landscape = [_align(objective, vergences, samples)], []
    if parameters.index(FOCUS, *APERTURES) is not None:
        found = search(objective, starts[0], vergences, max(samples // 4, 2))
        grid = zip(found.points.reshape(-1, len(parameters.items)), found.losses.ravel(), strict=True)
        starts, landscape = found.starts(), [{"values": parameters.values(x), "loss": float(loss)} for x, loss in grid]
        say("search", starts[0])
    outcome = refine(objective, starts, samples, options.max_samples, lambda s: say(f"{s.samples} samples", s.end))

    errors, reasons, notes = verdict(parameters, outcome)
    descent, end = outcome.descent, outcome.step.end
    steps = zip(descent.points, descent.samples, descent.losses, strict=False)
    history = [{"values": parameters.values(x), "samples": n, "loss": loss} for x, n, loss in steps]
    fitted = zip(observations, objective.unpack(outcome.step.halves.mean(0)), strict=True)
    views = [Comparison(o.picture.linear, image, o.picture.valid, o.scene.film.tonemap) for o, image in fitted]
    return FitResult(parameters.values(end), parameters.errors(end, errors), reasons, notes, history, landscape, views)


def prepare(scene: Scene, target: Any, options: FitOptions, mask: Any = None) -> list[Observation]:
    """Read and check all that a fit needs, without rendering."""
    several = isinstance(target, list | tuple) and len(target) > 0 and not isinstance(target[0], list | tuple)
    observations = []
    for number, item in enumerate(target if several else [target]):
        view = item if isinstance(item, View) else View(item)
        view = View(view.target, view.set, mask if view.mask is None else view.mask)
        observations.append(observe(scene, view, options.free, f"views.{number}" if several else "view"))
        check_free(observations[-1].scene.values, options.free, options.bounds)
    return observations


def _vergences(values: Values) -> np.ndarray:
    """1 / depth for each thing seen; or, in an empty view, for the focus."""
    seen = depths(values)
    seen = seen[np.isfinite(seen)]
    return 1 / seen if seen.size else np.array([float(Optics(values).vergence) or 1.0])


def _align(objective: Objective, vergences: np.ndarray, samples: int) -> np.ndarray:
    """Roughly fit the colours and the field of view, on pictures so blurred that focus does not matter."""
    parameters, point = objective.parameters, objective.parameters.start
    active = np.array([p.key not in (FOCUS, *APERTURES) for p in parameters.items])
    if not active.any():
        return point
    point = lens_point(objective, point, vergences, float(np.median(vergences)), blur=2.0)
    side = max(objective.observations[0].scene.film.size)
    zooms = any(p.logarithmic for p, moves in zip(parameters.items, active, strict=True) if moves)
    for smoothing in (side / 12, side / 24, side / 48) if zooms else (side / 24,):
        for _ in range(6):
            step = newton_step(objective, point, samples, objective.new_seeds(), active, smoothing)
            point = step.end
            if (abs(step.end - step.start) < NEARBY * parameters.units(point)).all():
                break
    return point
