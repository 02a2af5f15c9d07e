"""A short name for a piece of work, which changes whenever its result would."""

import hashlib
import json
from typing import Any

import jax
import numpy as np

from jaxrt.api.scene import Scene
from jaxrt.config.files import with_file_names

_digests: dict[int, tuple[Any, str]] = {}  # of the last scene's arrays, which the next one nearly always shares


def fingerprint(scene: Scene, *more: Any) -> str:
    """Files count by what was read from them, not by where they are. The sample count and seed are left to `more`."""
    global _digests
    arrays = jax.tree.leaves(scene.assets)
    digests = _digests = {id(array): _digests.get(id(array)) or (array, digest(array)) for array in arrays}
    data = with_file_names(scene.to_dict(), lambda _: "")
    data["render"] = {key: value for key, value in data["render"].items() if key not in ("samples", "seed")}
    text = json.dumps(
        [data, [digests[id(array)][1] for array in arrays], repr(scene.assets.lens), more], default=digest
    )
    return digest(np.frombuffer(text.encode(), np.uint8))


def digest(array: Any) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()[:20]
