"""The fit file, and the options that it shares with `jaxrt.fit`."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator

from jaxrt.config.document import Document
from jaxrt.config.model import Model, listed, number, vector
from jaxrt.config.schema import MOST_SAMPLES, MOST_SEED


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("must be [low, high], with low below high")
    return pair


def _scene(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise ValueError("must be a scene file's name, or a scene")
    return value


SceneSource = Annotated[str | dict[str, Any], PlainValidator(_scene, json_schema_input_type=str | dict)]
Bounds = Annotated[tuple[float, float], vector(2, -math.inf, math.inf), AfterValidator(_ordered)]


class FitOptions(Model):
    free: Annotated[list[str], listed(str), Field(min_length=1)]
    """Dotted keys. The scene gives their starting values."""
    bounds: dict[str, Bounds] = Field(default_factory=dict)
    """[low, high] for some of them."""
    max_samples: Annotated[int, number(2, MOST_SAMPLES, whole=True)] = 1024
    """In each pixel of a render."""
    align: bool | None = None
    """Estimate each view's shift, gain and offset; on by default for `rgbd` scenes."""
    smoothness: Annotated[float, number(0)] = 0.002
    """The weight of a free picture's total variation, beside the mean relative squared error."""
    steps: Annotated[int, number(1, 10**6, whole=True)] = 200
    """Of descent, where a picture is free."""
    seed: Annotated[int, number(0, MOST_SEED, whole=True)] = 0


class ViewSpec(Model):
    target: str
    """A picture."""
    mask: str | None = None
    """A picture that is bright where the target is to be used."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Dotted keys in which this view's scene differs."""


class FitSpec(FitOptions):
    """A fit file."""

    scene: SceneSource
    """A scene file's name, or a scene."""
    views: Annotated[list[ViewSpec], Field(min_length=1)]


def is_fit_file(file: Document) -> bool:
    return bool(file.data.keys() & {"free", "views"})
