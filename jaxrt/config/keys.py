"""Which of a scene's numbers have derivatives, and can therefore be fitted."""

from enum import Enum, auto


class Role(Enum):
    LENS = auto()
    COLOR = auto()
    STRENGTH = auto()


_NAMES = {
    Role.LENS: ("focus_distance", "aperture", "f_number", "vfov", "focal_length_mm", "sensor_width_mm"),
    Role.COLOR: ("color", "even", "odd", "tint"),
    Role.STRENGTH: ("radiance", "intensity", "irradiance", "bottom", "top"),
}
_ROLES: dict[str, Role] = {name: kind for kind, names in _NAMES.items() for name in names}
DIFFERENTIABLE = f"the lens ({', '.join(_NAMES[Role.LENS])}), colours and light strengths"


def role(key: str) -> Role | None:
    """For the key of one of a scene's numbers."""
    return Role.STRENGTH if key == "environment.scale" else _ROLES.get(key.rpartition(".")[2])
