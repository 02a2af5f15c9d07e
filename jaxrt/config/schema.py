"""The scene file: every key, its default and its limits."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PlainValidator, ValidationInfo, model_validator

from jaxrt.config import document
from jaxrt.config.document import Document
from jaxrt.config.model import (
    SMALLEST,
    Direction,
    File,
    Fraction,
    Length,
    Model,
    Named,
    Point,
    Reflectance,
    Size,
    Strength,
    Triple,
    fault_at,
    number,
    numbers,
    one_of,
    validate,
)
from jaxrt.errors import suggestion

MOST_SIDE, MOST_PIXELS, MOST_PHOTONS = 2**15, 2**27, 2**23
MOST_SAMPLES, MOST_SEED, MOST_BOUNCES, MOST_LANES = 2**30, 2**32 - 1, 10_000, 2**22


class Camera(Model):
    position: Point
    look_at: Point
    up: Direction = (0.0, 1.0, 0.0)
    focus_distance: Annotated[float | None, number(SMALLEST, math.inf)] = None

    @model_validator(mode="after")
    def _has_a_view(self) -> Self:
        if math.dist(self.position, self.look_at) < SMALLEST:
            raise fault_at("look_at", "must differ from camera.position")
        return self

    @classmethod
    def hint(cls, key: str) -> str:
        if key in ("vfov", "aperture"):
            return " beside focal_length_mm, f_number or sensor_width_mm; give the lens in one form or the other"
        return suggestion(key, GraphicsCamera.model_fields | PhotographicCamera.model_fields)


class GraphicsCamera(Camera):
    vfov: Annotated[float, number(1e-6, 179.9)] = 40.0
    aperture: Annotated[float, number(0)] = 0.0


class PhotographicCamera(Camera):
    focal_length_mm: Length
    f_number: Annotated[float, number(SMALLEST, math.inf)]
    sensor_width_mm: Length = 36.0

    @model_validator(mode="after")
    def _forms_an_image(self) -> Self:
        focus = self.focus_distance or math.dist(self.position, self.look_at)
        if focus <= self.focal_length_mm / 1000:
            source = "" if self.focus_distance else " (the distance to look_at)"
            cause = f"must be beyond the focal length of {self.focal_length_mm / 1000:g} m, not {focus:g}{source}"
            raise fault_at("focus_distance", cause)
        return self


def _camera(value: Any) -> Camera:
    own_keys = PhotographicCamera.model_fields.keys() - Camera.model_fields.keys()
    if isinstance(value, dict):  # a key of the other form may have been removed with None
        lens_keys = own_keys | GraphicsCamera.model_fields.keys()
        value = {key: item for key, item in value.items() if item is not None or key not in lens_keys}
    photographic = isinstance(value, dict) and own_keys & value.keys()
    return (PhotographicCamera if photographic else GraphicsCamera).model_validate(value)


class Film(Model):
    width: Annotated[int, number(1, MOST_SIDE, whole=True)] = 640
    height: Annotated[int, number(1, MOST_SIDE, whole=True)] = 480
    scale: Length = 1.0
    filter: Literal["tent", "box", "gaussian"] = "tent"
    tonemap: Literal["aces", "reinhard", "none"] = "aces"

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels, after scaling."""
        return max(round(self.width * self.scale), 1), max(round(self.height * self.scale), 1)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        width, height = self.size
        if max(width, height) > MOST_SIDE or width * height > MOST_PIXELS:
            cause = f"{width} × {height} pixels is over the limit of {MOST_SIDE:,} a side and {MOST_PIXELS:,} in all"
            raise fault_at("width" if self.scale <= 1 else "scale", cause)
        return self


def _on_or_off(value: Any) -> Any:
    """YAML 1.1 libraries turn `on` and `off` into booleans."""
    return ("on" if value else "off") if isinstance(value, bool) else value


class Render(Model):
    samples: Annotated[int, number(1, MOST_SAMPLES, whole=True)] = 64
    seed: Annotated[int, number(0, MOST_SEED, whole=True)] = 0
    max_bounces: Annotated[int, number(0, MOST_BOUNCES, whole=True)] = 8
    caustics: Annotated[Literal["auto", "on", "off"], BeforeValidator(_on_or_off)] = "auto"
    lanes: Annotated[int | None, number(1, MOST_LANES, whole=True)] = None
    photons: Annotated[int | None, number(1, MOST_PHOTONS, whole=True)] = None
    photon_radius: Annotated[float | None, number(SMALLEST)] = None
    photon_kernel: Literal["epanechnikov", "cone", "box"] = "epanechnikov"
    photon_map: Literal["caustic", "global"] = "caustic"


Repeats = Annotated[tuple[float, float], PlainValidator(numbers(2, SMALLEST, or_one=True))]


class Checker(Model):
    type: Literal["checker"]
    even: Reflectance = (0.8, 0.8, 0.8)
    odd: Reflectance = (0.2, 0.2, 0.2)
    scale: Repeats = (2.0, 2.0)


class ImageTexture(Model):
    type: Literal["image"]
    file: File
    scale: Repeats = (1.0, 1.0)
    tint: Reflectance = (1.0, 1.0, 1.0)


class MeshColors(Model):
    type: Literal["mesh"]
    tint: Reflectance = (1.0, 1.0, 1.0)


Texture = Checker | ImageTexture | MeshColors
Color = Annotated[Triple | Texture, one_of(Checker, ImageTexture, MeshColors, otherwise=numbers(3, 0, 1, or_one=True))]
Ior = Annotated[float, number(0.1, 10)]


class Diffuse(Model):
    type: Literal["diffuse"]
    color: Color


class Metal(Model):
    type: Literal["metal"]
    color: Color
    roughness: Fraction = 0.0


class Glass(Model):
    type: Literal["glass"]
    color: Color = (1.0, 1.0, 1.0)
    ior: Ior = 1.5
    roughness: Fraction = 0.0
    abbe: Annotated[float | None, number(2, math.inf)] = None


class Plastic(Model):
    type: Literal["plastic"]
    color: Color
    ior: Annotated[float, number(1, 10)] = 1.5
    roughness: Fraction = 0.0


class Emissive(Model):
    type: Literal["emissive"]
    radiance: Strength
    two_sided: bool = False


def _material_name(value: Any, info: ValidationInfo) -> str:
    name, materials = document.name(value), info.context and info.context.data.get("materials")
    known = [name for name, entry in materials.items() if entry is not None] if isinstance(materials, dict) else []
    if name not in known:
        raise ValueError(f"no material is named {name!r}{suggestion(name, known)}")
    return name


Material = Diffuse | Metal | Glass | Plastic | Emissive
_MATERIALS = (Diffuse, Metal, Glass, Plastic, Emissive)


class Shape(Model):
    material: Annotated[Material | str, one_of(*_MATERIALS, otherwise=_material_name)]


class Sphere(Shape):
    type: Literal["sphere"]
    center: Point
    radius: Length


class Plane(Shape):
    type: Literal["plane"]
    point: Point
    normal: Direction


class Quad(Shape):
    type: Literal["quad"]
    corner: Point
    edge_u: Direction
    edge_v: Direction

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        cosine = sum(u * v for u, v in zip(self.edge_u, self.edge_v, strict=True))
        if abs(cosine) > (1 - 1e-12) * math.hypot(*self.edge_u) * math.hypot(*self.edge_v):
            raise fault_at("edge_v", "must not be parallel to edge_u")
        return self


class Box(Shape):
    type: Literal["box"]
    center: Point
    size: Size
    rotate: Point = (0.0, 0.0, 0.0)


class Mesh(Shape):
    type: Literal["mesh"]
    file: File
    scale: Size = (1.0, 1.0, 1.0)
    rotate: Point = (0.0, 0.0, 0.0)
    translate: Point = (0.0, 0.0, 0.0)
    smooth: bool = False

    @model_validator(mode="before")
    @classmethod
    def _brings_its_material(cls, data: Any) -> Any:
        return data | {"material": data.get("material") or {"type": "diffuse", "color": {"type": "mesh"}}}


class PointLight(Model):
    type: Literal["point"]
    position: Point
    intensity: Strength


class SpotLight(Model):
    type: Literal["spot"]
    position: Point
    direction: Direction
    intensity: Strength
    angle: Annotated[float, number(0.1, 180)] = 30.0
    softness: Fraction = 0.25


class DirectionalLight(Model):
    type: Literal["directional"]
    direction: Direction
    irradiance: Strength


Light = PointLight | SpotLight | DirectionalLight


class ConstantSky(Model):
    type: Literal["constant"]
    radiance: Strength


class GradientSky(Model):
    type: Literal["gradient"]
    bottom: Strength
    top: Strength


class ImageSky(Model):
    type: Literal["image"]
    file: File
    scale: Strength = (1.0, 1.0, 1.0)
    rotate_y: Annotated[float, number()] = 0.0


class SceneSpec(Model):
    camera: Annotated[GraphicsCamera | PhotographicCamera, PlainValidator(_camera)]
    film: Film = Film()
    render: Render = Render()
    materials: Named[Annotated[Material, one_of(*_MATERIALS)]]
    objects: Named[Annotated[Shape, one_of(Sphere, Plane, Quad, Box, Mesh)]]
    lights: Named[Annotated[Light, one_of(PointLight, SpotLight, DirectionalLight)]]
    environment: Annotated[ConstantSky | GradientSky | ImageSky | None, one_of(ConstantSky, GradientSky, ImageSky)] = (
        None
    )

    def material_of(self, shape: Shape) -> Material:
        return self.materials[shape.material] if isinstance(shape.material, str) else shape.material


def validate_scene(file: Document) -> SceneSpec:
    return validate(SceneSpec, file)
