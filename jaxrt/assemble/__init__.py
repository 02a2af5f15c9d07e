"""The one place where a scene's keys and numbers become the renderer's arrays."""

from jaxrt.assemble.camera import build_camera
from jaxrt.assemble.values import Values
from jaxrt.assemble.world import build_world

__all__ = ["Values", "build_camera", "build_world"]
