"""The fit file, and the options that it shares with `jaxrt.fit`."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from jaxrt.config.document import Document
from jaxrt.config.model import Model, number, numbers
from jaxrt.config.schema import MOST_SAMPLES, MOST_SEED


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("must be [low, high], with low below high")
    return pair


def _scene(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise ValueError("must be a scene file's name, or a scene")
    return value


SceneSource = Annotated[str | dict[str, Any], PlainValidator(_scene)]
Bounds = Annotated[tuple[float, float], PlainValidator(numbers(2, -math.inf, math.inf)), AfterValidator(_ordered)]


class FitOptions(Model):
    free: Annotated[
        list[str], BeforeValidator(lambda keys: [keys] if isinstance(keys, str) else keys), Field(min_length=1)
    ]
    bounds: dict[str, Bounds] = Field(default_factory=dict)
    max_samples: Annotated[int, number(2, MOST_SAMPLES, whole=True)] = 1024
    align: bool | None = None
    seed: Annotated[int, number(0, MOST_SEED, whole=True)] = 0


class ViewSpec(Model):
    target: str
    mask: str | None = None
    set: dict[str, Any] = Field(default_factory=dict)


class FitSpec(FitOptions):
    scene: SceneSource
    views: Annotated[list[ViewSpec], Field(min_length=1)]


def is_fit_file(file: Document) -> bool:
    return bool(file.data.keys() & {"free", "views"})
