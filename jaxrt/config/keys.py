"""Which of a scene's numbers have derivatives, and can therefore be fitted."""

from enum import Enum, auto


class Role(Enum):
    LENS = auto()
    COLOR = auto()
    STRENGTH = auto()


_ROLES: dict[str, Role] = (
    dict.fromkeys(("focus_distance", "aperture", "f_number", "vfov", "focal_length_mm", "sensor_width_mm"), Role.LENS)
    | dict.fromkeys(("color", "even", "odd"), Role.COLOR)
    | dict.fromkeys(("radiance", "intensity", "irradiance", "bottom", "top"), Role.STRENGTH)
)
DIFFERENTIABLE = (
    "the lens (" + ", ".join(n for n, r in _ROLES.items() if r is Role.LENS) + "), colours and light strengths"
)


def role(key: str) -> Role | None:
    """For the key of one of a scene's numbers."""
    return _ROLES.get(key.rpartition(".")[2])
