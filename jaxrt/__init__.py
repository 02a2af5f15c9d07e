"""A physically based renderer in pure JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxrt.errors import InputError

if TYPE_CHECKING:
    from jaxrt.api.layers import render_layers
    from jaxrt.api.rendering import render
    from jaxrt.api.scene import Scene, load
    from jaxrt.inverse.fit import fit
    from jaxrt.inverse.result import FitResult
    from jaxrt.inverse.views import View
    from jaxrt.io.pictures import save
    from jaxrt.rendering.threads import Interrupted

__version__ = "0.1.0"
__all__ = ["FitResult", "InputError", "Interrupted", "Scene", "View", "fit", "load", "render", "render_layers", "save"]

# Imported on first use, so that `jaxrt check` and `--help` never wait for JAX.
_HOMES = {
    "FitResult": "inverse.result",
    "View": "inverse.views",
    "fit": "inverse.fit",
    "Interrupted": "rendering.threads",
    "Scene": "api.scene",
    "load": "api.scene",
    "render": "api.rendering",
    "render_layers": "api.layers",
    "save": "io.pictures",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxrt' has no attribute {name!r}")
    return getattr(import_module(f"jaxrt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
