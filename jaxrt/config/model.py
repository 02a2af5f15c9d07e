"""What all schemas are made of: a strict base model, value types, and readable faults."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from jaxrt.config.document import Document
from jaxrt.errors import InputError, suggestion

LARGEST, SMALLEST = 1e9, 1e-9  # products of three lengths then stay within float32
BRIGHTEST = 1e20
MOST_FAULTS = 100
MOST_ENTRIES = 200_000  # objects, materials or lights


@dataclass(frozen=True)
class _Unknown:
    """Stands in for an unknown key's value, to carry a hint to the report."""

    hint: str


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.known_keys()
        unknown = {key: _Unknown(cls.hint(key)) for key in data if key not in known}
        return {key: value for key, value in (data | unknown).items() if value is not None}

    @classmethod
    def hint(cls, key: str) -> str:
        return suggestion(key, cls.known_keys())

    @classmethod
    @cache
    def known_keys(cls) -> tuple[str, ...]:
        return tuple(field.alias or name for name, field in cls.model_fields.items())


M = TypeVar("M", bound=Model)


def validate(model: type[M], document: Document) -> M:
    """The document as a model; or one InputError, with every fault in it."""
    faults = list(document.faults)
    try:
        valid = model.model_validate(document.data, context=document)
        if not faults:
            return valid
    except ValidationError as error:
        faults += [document.fault(tuple(map(str, e["loc"])), _cause(e)) for e in error.errors()[:MOST_FAULTS]]
    raise InputError(*sorted(dict.fromkeys(faults), key=lambda fault: fault.line or 0))


def _cause(error: ErrorDetails) -> str:
    kind, given = error["type"], error["input"]
    if isinstance(given, _Unknown):
        return "unknown key" + given.hint
    if kind == "missing":
        return "this key is required"
    if kind == "value_error":
        return error["msg"].removeprefix("Value error, ")
    if kind in ("model_type", "dict_type"):
        return f"must hold keys and values, not {_shown(given)}"
    return f"{error['msg'].replace('Input should', 'must').split(', unable')[0]}, not {_shown(given)}"


def _shown(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def one_of(
    *kinds: type[Model], otherwise: Callable[[Any, ValidationInfo], Any] | None = None, other: Any = None
) -> PlainValidator:
    """Picks a model by the `type` key. `otherwise` validates what is not a mapping, of the type `other`."""
    by_name = {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in kinds}

    def choose(value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict):
            if otherwise is None:
                raise ValueError(f"must hold keys and values, not {_shown(value)}")
            return otherwise(value, info)
        name = value.get("type")
        if name is None:
            raise ValueError(f"needs a 'type': one of {', '.join(by_name)}")
        if not isinstance(name, str) or name not in by_name:
            raise fault_at("type", f"unknown type {_shown(name)}{suggestion(str(name), by_name)}")
        return by_name[name].model_validate(value, context=info.context)

    return PlainValidator(choose, json_schema_input_type=Union[(*kinds, *[other] * bool(other))])  # type: ignore


def fault_at(*key_and_cause: str) -> ValidationError:
    """For a validator to raise, when the fault lies in one of its value's keys, or deeper."""
    *key, cause = key_and_cause
    details: Any = {"type": "value_error", "loc": tuple(key), "input": None, "ctx": {"error": cause}}
    return ValidationError.from_exception_data("", [details])


def number(least: float = -LARGEST, most: float = LARGEST, whole: bool = False) -> PlainValidator:
    return PlainValidator(
        lambda value: _number(value, least, most, whole), json_schema_input_type=_ranged(least, most, whole)
    )


def vector(count: int, least: float = -LARGEST, most: float = LARGEST, or_one: bool = False) -> PlainValidator:
    many: Any = Annotated[list[_ranged(least, most)], Field(min_length=count, max_length=count)]  # type: ignore
    return PlainValidator(
        numbers(count, least, most, or_one), json_schema_input_type=_ranged(least, most) | many if or_one else many
    )


def _ranged(least: float, most: float, whole: bool = False) -> Any:
    """The type that the JSON Schema gives a number. Only as text can JSON hold infinity."""
    bounds: Any = {name: bound for name, bound in (("ge", least), ("le", most)) if abs(bound) < math.inf}
    finite = Annotated[int if whole else float, Field(**bounds)]
    return finite | Literal["inf"] if most == math.inf else finite


def _number(value: Any, least: float, most: float, whole: bool = False) -> float:
    try:
        result = float("nan" if isinstance(value, bool) else value)
    except (TypeError, ValueError, OverflowError):
        result = float("nan")
    if result != result:
        raise ValueError(f"must be a number, not {_shown(value)}")
    if result < least:
        bound = "positive" if least == SMALLEST and result <= 0 else f"at least {least:.10g}"
        raise ValueError(f"must be {bound}, not {_shown(value)}")
    if result > most:
        raise ValueError(f"must be at most {most:.10g}, not {_shown(value)}")
    if whole and not result.is_integer():
        raise ValueError(f"must be a whole number, not {_shown(value)}")
    return int(result) if whole else result


def numbers(count: int, least: float = -LARGEST, most: float = LARGEST, or_one: bool = False) -> Callable[..., Any]:
    def check(value: Any, _info: Any = None) -> tuple[float, ...]:
        if or_one and not isinstance(value, list | tuple):
            value = [value] * count
        if not isinstance(value, list | tuple) or len(value) != count:
            raise ValueError(f"must be {'a number or ' * or_one}a list of {count} numbers, not {_shown(value)}")
        return tuple(_number(item, least, most) for item in value)

    return check


def _has_length(vector: tuple[float, ...]) -> tuple[float, ...]:
    if max(map(abs, vector)) < SMALLEST:
        raise ValueError("must not be zero")
    return vector


def listed(item: Any) -> BeforeValidator:
    """One item may stand for a list of it."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=item | list[item]
    )


def file_name(value: Any, info: ValidationInfo) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError(f"must be a file's name, not {_shown(value)}")
    assert isinstance(info.context, Document)
    return str(info.context.beside(value))


def _named(entries: Any) -> Any:
    if not isinstance(entries, dict):
        return entries
    if len(entries) > MOST_ENTRIES:
        raise ValueError(f"{len(entries):,} entries is over the limit of {MOST_ENTRIES:,}")
    if dotted := next((name for name in entries if "." in name), None):
        raise fault_at(dotted, "a name must not contain a dot, which separates the parts of a key")
    return {name: entry for name, entry in entries.items() if entry is not None}


Triple = tuple[float, float, float]
File = Annotated[str, PlainValidator(file_name, json_schema_input_type=str)]
Number = Annotated[float, number()]
Point = Annotated[Triple, vector(3)]
Direction = Annotated[Point, AfterValidator(_has_length)]
Length = Annotated[float, number(SMALLEST)]
Size = Annotated[Triple, vector(3, SMALLEST, or_one=True)]
Fraction = Annotated[float, number(0, 1)]
Reflectance = Annotated[Triple, vector(3, 0, 1, or_one=True)]
Strength = Annotated[Triple, vector(3, 0, BRIGHTEST, or_one=True)]
Named = Annotated[dict[str, M], BeforeValidator(_named), Field(default_factory=dict)]
