"""Splits a valid scene into its structure, which is compiled, and its numbers, which are not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxrt.config.document import Document
from jaxrt.config.model import Model
from jaxrt.config.schema import Film, SceneSpec

COUNTS = ("render.samples", "render.seed", "render.max_bounces")
DERIVED = 0.0  # stands for a focus distance that was left to its default


@dataclass(frozen=True)
class Slot:
    """Where a key's value lies in the scene's vector of numbers."""

    key: str
    start: int
    shape: tuple[int, ...]

    def read(self, numbers: Any) -> Any:
        return numbers[self.start : self.start + self.shape[0]] if self.shape else numbers[self.start]


@dataclass(frozen=True)
class Caustics:
    casters: tuple[str, ...]  # names of objects
    sources: tuple[str, ...]  # "objects.NAME", "lights.NAME" or "environment"


@dataclass(frozen=True)
class Layout:
    """Equal for any two scenes that differ only in numbers."""

    signature: str
    skeleton: SceneSpec = field(compare=False, repr=False)  # with a Slot in place of each number
    slots: Mapping[str, Slot] = field(compare=False, repr=False)
    rough: frozenset[str]  # the roughness keys that are above 0
    folder: Path = field(compare=False)  # where file names start from
    derived: frozenset[str] = field(compare=False, default=frozenset())  # keys whose defaults were worked out
    caustics: Caustics | None = None

    def __repr__(self) -> str:
        return f"Layout({len(self.skeleton.objects)} objects, {len(self.slots)} keys)"


def split(spec: SceneSpec, folder: Path) -> tuple[Layout, np.ndarray, dict[str, Any]]:
    """The layout, the real numbers in float64, and the counts by key."""
    numbers: list[float] = []
    slots: dict[str, Slot] = {}
    counts: dict[str, Any] = {}
    words: list[Any] = []

    def strip(node: Any, key: str) -> Any:
        if key == "camera.focus_distance" and node is None:
            node = DERIVED
        if key in COUNTS:
            counts[key] = np.uint32(node)
            return None
        if isinstance(node, float | tuple):
            slots[key] = Slot(key, len(numbers), (len(node),) if isinstance(node, tuple) else ())
            numbers.extend(node if isinstance(node, tuple) else [node])
            return slots[key]
        if isinstance(node, dict):
            return {name: strip(child, f"{key}.{name}") for name, child in node.items()}
        if isinstance(node, Model) and not isinstance(node, Film):
            return node.model_copy(update={name: strip(child, f"{key}.{name}".lstrip(".")) for name, child in node})
        words.append((key, node))
        return node

    skeleton = strip(spec, "")
    rough = frozenset(key for key, slot in slots.items() if key.endswith(".roughness") and numbers[slot.start] > 0)
    return Layout(repr((words, list(slots))), skeleton, slots, rough, folder), np.array(numbers), counts


def join(layout: Layout, numbers: np.ndarray, counts: Mapping[str, Any]) -> dict[str, Any]:
    """The scene as a file would hold it. Defaults are left out, so that an edit derives them again."""

    def fill(node: Any) -> Any:
        if isinstance(node, Slot):
            value = node.read(numbers).tolist()
            if (node.key, value) == ("camera.focus_distance", DERIVED):
                return None
            return tuple(value) if node.shape else value
        if isinstance(node, dict):
            return {name: fill(child) for name, child in node.items()}
        if isinstance(node, Model):
            fields, kept = type(node).model_fields, node.model_fields_set if isinstance(node, Film) else ()
            filled = ((name, fill(child)) for name, child in node)
            return {name: value for name, value in filled if name in kept or value != fields[name].default}
        return node

    counted = {key: int(count) for key, count in counts.items()}
    return Document(fill(layout.skeleton)).with_values(counted | dict.fromkeys(layout.derived)).data
