"""The sweep file, and the jobs that it stands for."""

import hashlib
import itertools
import json
import math
import random
import re
import statistics
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from jaxrt.config.camera import seconds
from jaxrt.config.document import Document
from jaxrt.config.fit_file import SceneSource
from jaxrt.config.keys import LAYERS
from jaxrt.config.model import Model, fault_at, listed, number, numbers, vector
from jaxrt.config.schema import MOST_SEED

MOST_JOBS = 10**6
LONGEST_NAME = 120
_SPACINGS = {"linear": (np.positive, np.positive), "log": (np.log, np.exp), "inverse": (np.reciprocal, np.reciprocal)}

Count = Annotated[int, number(1, MOST_JOBS, whole=True)]
Interval = Annotated[tuple[float, float] | None, vector(2)]


def _amount(value: Any) -> np.ndarray:
    """A number, or a list of them."""
    items = value if isinstance(value, list) else [seconds(value)]
    return np.reshape(numbers(len(items), -math.inf, math.inf)(items), np.shape(value))


_AMOUNT = PlainValidator(_amount, json_schema_input_type=float | str | list[float])


def _tidy(values: np.ndarray) -> list[Any]:
    """Without the last digits' noise, so that 0.15 is 0.15."""
    return np.vectorize(lambda x: float(f"{x:.12g}"))(values).tolist()


class Span(Model):
    start: Annotated[Any, _AMOUNT, Field(alias="from")]
    to: Annotated[Any, _AMOUNT]
    spacing: Literal["linear", "log", "inverse"] = "linear"
    """Even in the value, its logarithm or its reciprocal."""

    @model_validator(mode="after")
    def _can_be_spaced(self) -> Self:
        ends = np.append(self.start, self.to)
        if self.start.shape != self.to.shape:
            raise fault_at("to", "must have as many numbers as 'from'")
        if self.spacing != "linear" and (ends <= 0).any():
            raise fault_at("spacing", "needs both ends above 0")
        if self.spacing != "inverse" and np.isinf(ends).any():
            raise fault_at("to", "an infinite end needs 'spacing: inverse'")
        return self

    def at(self, fractions: np.ndarray) -> list[Any]:
        there, back = _SPACINGS[self.spacing]
        with np.errstate(divide="ignore"):
            return _tidy(
                back(np.multiply.outer(1 - fractions, there(self.start)) + np.multiply.outer(fractions, there(self.to)))
            )


class Steps(Span):
    steps: Count

    def __len__(self) -> int:
        return self.steps


def _expanded(values: list[Any] | Steps) -> list[Any]:
    return values.at(np.linspace(0, 1, values.steps)) if isinstance(values, Steps) else values


def _values(value: Any) -> list[Any] | Steps:
    if isinstance(value, dict):
        return Steps.model_validate(value)
    if not isinstance(value, list) or not value:
        raise ValueError("must be a list of values, or {from, to, steps}")
    return value


class Distribution(Model):
    """Just one of these."""

    uniform: Annotated[list[Annotated[Any, _AMOUNT]] | None, Field(min_length=2, max_length=2)] = None
    """[low, high], each a number or a list."""
    log_uniform: Annotated[tuple[float, float] | None, vector(2, 1e-30)] = None
    normal: Interval = None
    """[mean, standard deviation]."""
    integers: Interval = None
    """[low, high], both included."""
    choice: Annotated[list[Any] | None, Field(min_length=1)] = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(f"must have just one of {', '.join(type(self).model_fields)}")
        if self.uniform and not (self.uniform[0].shape == self.uniform[1].shape and np.isfinite(self.uniform).all()):
            raise fault_at("uniform", "must be [low, high]: two finite numbers, or two lists of the same length")
        return self

    def draw(self, source: random.Random) -> Any:
        """Only from `random()`, whose sequence Python promises never to change."""
        if self.uniform:
            low, high = self.uniform
            return _tidy(low + (high - low) * np.reshape([source.random() for _ in range(low.size)], low.shape))
        u = source.random()
        if self.choice:
            return self.choice[int(u * len(self.choice))]
        a, b = self.log_uniform or self.normal or self.integers or (0, 0)
        if self.integers:
            return math.floor(a + u * (b + 1 - a))
        return _tidy(
            np.array(a * (b / a) ** u if self.log_uniform else a + b * statistics.NormalDist().inv_cdf(u or 0.5))
        )


class Random(Model):
    count: Count
    seed: Annotated[int, number(0, MOST_SEED, whole=True)] = 0
    values: dict[str, Distribution]


def _track(value: Any) -> list[Span]:
    """One span, or keyframes at even times."""
    if isinstance(value, dict):
        return [Span.model_validate(value)]
    if not isinstance(value, list) or len(value) < 2:
        raise ValueError("must be {from, to}, or a list of at least two keyframes")
    return [Span.model_validate({"from": a, "to": b}) for a, b in itertools.pairwise(value)]


class Animation(Model):
    frames: Count
    fps: Annotated[float, number(0.1, 50)] = 25.0
    ease: bool = False
    """Slow down toward each keyframe."""
    format: Literal["gif", "webp"] = "gif"
    values: dict[str, Annotated[list[Span], PlainValidator(_track, json_schema_input_type=Span | list)]]
    """A span for each dotted key, or keyframes at even times."""

    def track(self, spans: list[Span]) -> list[Any]:
        times = np.linspace(0, len(spans), self.frames)
        which = np.minimum(times.astype(int), len(spans) - 1)
        t = times - which
        t = t * t * (3 - 2 * t) if self.ease else t
        return [value for i, span in enumerate(spans) if (which == i).any() for value in span.at(t[which == i])]


class Job(NamedTuple):
    name: str  # of its files, less their endings
    scene: int
    parameters: dict[str, Any]
    sequence: str | None  # the animation that it is a frame of


Output = Annotated[
    Literal["png", "jpg", "exr", "npy"], BeforeValidator(lambda x: str(x).lower().lstrip(".").replace("jpeg", "jpg"))
]
Layer = Literal[LAYERS]  # type: ignore
Values = Annotated[list[Any] | Steps, PlainValidator(_values, json_schema_input_type=list | Steps)]


class SweepSpec(Model):
    """A sweep file. Its jobs are every combination of its scenes and of the four ways to vary them."""

    scene: Annotated[list[SceneSource], listed(SceneSource), Field(min_length=1)]
    """Scene files' names, or scenes."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Dotted keys, the same for every job."""
    sweep: dict[str, Values] = Field(default_factory=dict)
    """Dotted keys that vary independently."""
    zip: dict[str, Values] = Field(default_factory=dict)
    """Dotted keys that vary together."""
    random: Random | None = None
    animate: Animation | None = None
    outputs: Annotated[
        list[Output], listed(Output), Field(min_length=1), AfterValidator(lambda x: list(dict.fromkeys(x)))
    ] = Field(default_factory=lambda: ["png"])
    """`png` by default."""
    layers: Annotated[list[Layer], listed(Layer)] = Field(default_factory=list)  # type: ignore

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(lengths := {len(values) for values in self.zip.values()}) > 1:
            raise fault_at("zip", f"its lists must be the same length, not {' and '.join(map(str, sorted(lengths)))}")
        sections = self.sections()
        for key in (keys := [key for section in sections.values() for key in section]):
            if keys.count(key) > 1:
                raise fault_at(
                    *next(path for path in reversed(sections) if key in sections[path]), key, "is varied twice"
                )
        if self.count > MOST_JOBS:
            raise ValueError(f"{self.count:,} jobs is over the limit of {MOST_JOBS:,}")
        return self

    def sections(self) -> dict[tuple[str, ...], dict[str, Any]]:
        """Where keys are varied."""
        drawn, animated = (section.values if section else {} for section in (self.random, self.animate))
        return {
            ("sweep",): self.sweep,
            ("zip",): self.zip,
            ("random", "values"): drawn,
            ("animate", "values"): animated,
        }

    @property
    def count(self) -> int:
        zipped = max(map(len, self.zip.values()), default=1)
        others = (
            len(self.scene)
            * zipped
            * (self.random.count if self.random else 1)
            * (self.animate.frames if self.animate else 1)
        )
        return others * math.prod(map(len, self.sweep.values()))

    def jobs(self) -> Iterator[Job]:
        """Every combination. Names come from the values, so a sweep can grow and keep what it has rendered."""
        axes = [_rows({key: _expanded(values)}) for key, values in self.sweep.items()]
        axes.append(_rows({key: _expanded(values) for key, values in self.zip.items()}) or [{}])
        draws, frames = [{}], [{}]
        if self.random:
            sources = {key: random.Random(f"{self.random.seed} {key}") for key in self.random.values}
            draws = [
                {key: d.draw(sources[key]) for key, d in self.random.values.items()} for _ in range(self.random.count)
            ]
        if self.animate:
            frames = (
                _rows({key: self.animate.track(spans) for key, spans in self.animate.values.items()})
                or [{}] * self.animate.frames
            )
        taken: dict[str, int] = {}
        combinations = itertools.product(enumerate(self.scene), itertools.product(*axes), enumerate(draws))
        for (scene, source), chosen, (draw, drawn) in combinations:
            listed = {key: value for values in chosen for key, value in values.items()}
            words = [(source if isinstance(source, str) else f"scene{scene}")] * (len(self.scene) > 1)
            words += [
                f"{short}={_text(value)}"
                for short, value in zip(_shortened(list(listed)), listed.values(), strict=True)
            ]
            name = _file_name("_".join(words + [f"draw={draw:04}"] * bool(self.random)) or "picture")
            repeats = taken[name.lower()] = taken.get(name.lower(), 0) + 1  # some file systems ignore case
            name += f"+{repeats}" * (repeats > 1)
            for frame, moved in enumerate(frames):
                yield Job(
                    f"{name}_{frame:05}" if self.animate else name, scene, listed | drawn | moved, self.animate and name
                )


def is_sweep_file(file: Document) -> bool:
    return "scene" in file.data and not file.data.keys() & {"free", "views"}


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _shortened(keys: list[str]) -> list[str]:
    endings = [key.rpartition(".")[2] for key in keys]
    return [ending if endings.count(ending) == 1 else key for key, ending in zip(keys, endings, strict=True)]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _file_name(text: str) -> str:
    """Safe in any file system and shell. If that loses anything, a hash keeps it apart from others."""
    safe = re.sub(r"[^A-Za-z0-9_=,.-]+|\.{2,}", "-", text).lstrip("-.")[:LONGEST_NAME]
    return safe if safe == text else f"{safe}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
