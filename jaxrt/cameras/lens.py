"""What the camera and its derivatives ask of a lens.

A ray inside the camera is a `point` on the lens's plane, and a `slope`: dx/dz and dy/dz, right and up.
`film` is a position in the picture, in pixels right and up from where the axis meets it.
`field` is that position in the coordinates that suit the lens: the chief ray's slope for a thin lens, and
metres on the sensor for a compound one. `color` is `spectrum.index_change` of the ray's wavelength, if it has one.
"""

from typing import Any, ClassVar, Protocol

from jax import Array

from jaxrt.cameras.aperture import Iris
from jaxrt.core.vector import Pair, Ray, Real, Vec


class Lens(Protocol):
    newton_steps: ClassVar[int]  # to find the point that leads to a given place; 1 if that is a linear problem

    @property
    def iris(self) -> Iris: ...

    @property
    def pitch(self) -> Array:
        """A pixel's width on a plane at unit distance, near the axis."""
        ...

    @property
    def vergence(self) -> Array:
        """1 / focus distance, so that focus at infinity is an ordinary value."""
        ...

    @property
    def radius(self) -> Array:
        """Of the entrance pupil."""
        ...

    @property
    def blocks(self) -> bool:
        """Whether a ray can have no weight."""
        ...

    @property
    def fades(self) -> bool:
        """Whether its rays' weights differ."""
        ...

    def vergence_at(self, field: Pair) -> Array:
        """It differs from `vergence` if the lens is tilted."""
        ...

    def aim(self, film: Pair) -> Any:
        """Whatever work all of a pixel's rays can share."""
        ...

    def field(self, aim: Any, film: Pair) -> Pair: ...

    def film(self, field: Pair) -> Pair: ...

    def pupil(self, field: Pair, u: Pair) -> tuple[Pair, Real]:
        """A point, and the factor on `weight` for the way it was drawn."""
        ...

    def density(self, field: Pair, point: Pair) -> Real:
        """Of `pupil`'s points, times their factor."""
        ...

    def pupil_area(self, field: Pair) -> Array:
        """Roughly."""
        ...

    def around(self, field: Pair, way: Pair) -> Pair:
        """Takes the unit circle to an ellipse around all of `pupil`'s points."""
        ...

    def center(self, field: Pair) -> Pair:
        """The point that a pinhole would have."""
        ...

    def slope(self, field: Pair, point: Pair, color: Array | None) -> Pair: ...

    def weight(self, field: Pair, point: Pair) -> Real: ...

    def leaving(self, point: Pair, slope: Pair, color: Array | None) -> tuple[Vec, Pair]:
        """A place and the slope of the ray in front of the lens, even if a rim would stop it."""
        ...

    def entering(self, place: Vec, direction: Vec, color: Array | None) -> tuple[Pair, Pair]:
        """The point and slope of a ray in front of the lens: the inverse of `leaving`."""
        ...

    def emerge(self, aim: Any, point: Pair, slope: Pair, color: Array | None) -> tuple[Ray, Any]:
        """The ray in front of the lens, and whether it gets there."""
        ...
