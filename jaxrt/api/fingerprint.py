"""A short name for a piece of work, which changes whenever its result would."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from jaxrt.api.fingerprint_1 import fingerprint_1
from jaxrt.api.revisions import revisions_for
from jaxrt.config.files import file_names, with_file_names
from jaxrt.config.schema import MOST_SAMPLES
from jaxrt.scene.scene import Scene


class SceneContents:
    """All that decides a scene's picture: its values, and what was read from its files."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._whole = scene, scene.to_dict()
        settings = dict(self._whole["render"])
        self.samples: int = settings.pop("samples", MOST_SAMPLES)  # left out where there is another way to stop
        self.seed: int = settings.pop("seed")
        self._data = self._whole | {"render": settings}
        if scene.parameters.overlay:  # a scene that has come out of `jit` holds these apart
            self._data["traced"] = scene.parameters.overlay

    def inputs(self) -> set[Path]:
        """The files that the scene names, and those that they name."""
        read = {path for source in self.scene.sources.values() for path in source.paths}
        return read | set(map(Path, file_names(self._data)))

    def fingerprint(self, *more: Any, layers: Collection[str] = ()) -> str:
        """Files count by their contents, not by where they are. The sample count and seed are left to `more`."""
        digests = {name: source.digest for name, source in self.scene.sources.items()}
        data = with_file_names(self._data, lambda name: digests.get(name, ""))  # an unused material's is not read
        revisions = revisions_for(self.scene, layers)
        text = json.dumps([data, sorted(set(digests.values())), revisions, list(layers), more], default=_array_digest)
        return hashlib.sha256(text.encode()).hexdigest()[:20]

    def format_1(self, *more: Any, layers: Collection[str] = ()) -> str | None:
        """What 0.2.0 called the same work; None if its work under that name might not be what is wanted now."""
        if self.scene.sources or revisions_for(self.scene, layers):
            return None
        return fingerprint_1(self._data, more)


def _array_digest(value: Any) -> list[Any]:
    array = np.asarray(value)
    return [array.shape, array.dtype.str, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()]
