import dataclasses
import datetime
import enum
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict
from uuid import UUID

import pydantic
import pytest
from pydantic import BaseModel, Field

from tests.constraints.languages import VOCABULARY, check, random_answer, schema_language
from tokentrie.constraints.types.typed import typed_schema
from tokentrie.errors import ConstraintError, ValidationError


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Place(TypedDict):
    name: str
    floor: NotRequired[int]


class Visit(TypedDict, total=False):
    day: datetime.date
    place: Place
    later: "list[Visit]"


@dataclasses.dataclass
class Booking:
    party: int
    place: Place
    colours: tuple[Colour, ...] = ()
    share: float | None = None

    def __post_init__(self):
        if self.party == 13:
            raise ValueError("unlucky")


@dataclasses.dataclass
class Trip:
    day: datetime.date
    place: Place


class Point(NamedTuple):
    x: int
    y: int


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    weight: float = Field(gt=0, lt=100)


class Home(BaseModel):
    zone: str = Field(alias="zoneCode", pattern=r"^[A-Z]\d$")
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    colours: set[Colour]
    annex: "Home | None" = None


class Paths(BaseModel):
    city: str = Field(validation_alias=pydantic.AliasPath("address", "city"))
    floor: int = Field(0, validation_alias=pydantic.AliasPath("address", "floor"))
    second: bool = Field(validation_alias=pydantic.AliasPath("flags", 1))
    last: int = Field(validation_alias=pydantic.AliasChoices(pydantic.AliasPath("sizes", -1)))
    short: int = Field(validation_alias=pydantic.AliasPath("n"))


class Empty(BaseModel):
    pass


@dataclasses.dataclass
class Nothing:
    pass


@pytest.mark.parametrize(
    "annotation",
    [
        *[Booking, Trip, Place, Visit, Point, Home, Colour, Any, None, int | str, Cat | Dog],
        *[list[str], set[int], dict[str, bool], dict[int, str], dict[Colour, int], tuple[int, str]],
        *[Literal["a", 1, True, None], list[Visit] | None, UUID, pydantic.UUID4, Path, Decimal],
        *[datetime.date, datetime.datetime, datetime.time, pydantic.NaiveDatetime],
        *[datetime.timedelta, pydantic.HttpUrl, dict[UUID, int]],
        Annotated[Decimal, Field(max_digits=5, decimal_places=2)],
        Annotated[Decimal, Field(max_digits=3)],
        *[Paths, list[Empty], list[Nothing]],
        Annotated[Decimal, Field(gt=0, max_digits=5, decimal_places=2)],
        Annotated[list[Annotated[str, Field(max_length=3)]], Field(min_length=1)],
    ],
    ids=str,
)
def test_every_answer_loads(annotation):
    typed = typed_schema(annotation)
    language, random = schema_language(typed.schema, VOCABULARY), Random(0)
    loaded = [typed.load(random_answer(language, random)) for _ in range(15)]
    if annotation in (Booking, Trip, Point, Home, Colour, UUID, Decimal, datetime.date):
        assert all(isinstance(value, annotation) for value in loaded)


def test_standard_types_load_as_themselves():
    text = '{"party": 2, "place": {"name": "Nori"}, "colours": ["red"], "share": 1}'
    booking = typed_schema(Booking).load(text)
    assert booking == Booking(2, {"name": "Nori"}, (Colour.RED,), 1.0)
    assert type(booking.share) is float
    assert typed_schema(Booking).schema["required"] == ["party", "place"]


def test_models_keep_their_order_aliases_tags_and_sets():
    home = '{{"zoneCode": "A1", "pet": {{{}"lives": 9}}, "colours": ["red"{}]}}'
    tag = '"kind": "cat", '
    language = schema_language(typed_schema(Home).schema, VOCABULARY)
    check(language, [home.format(tag, "")], [home.format("", ""), home.format(tag, ', "red"')])


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (Booking, '{"party": 13, "place": {"name": ""}}'),
        (Annotated[int, pydantic.AfterValidator(lambda value: 1 // value)], "0"),
    ],
)
def test_a_validators_refusal_holds_the_text(annotation, text):
    with pytest.raises(ValidationError) as caught:
        typed_schema(annotation).load(text)
    assert caught.value.text == text


def test_types_are_cached_but_never_confused():
    assert typed_schema(Home) is typed_schema(Home)
    assert typed_schema(Literal["a", "b"]).schema != typed_schema(Literal["b", "a"]).schema


@pytest.mark.parametrize("schema", [False, "int", 3, [int], Cat(lives=1), Random], ids=str)
def test_what_is_no_schema_is_an_error(schema):
    with pytest.raises(ConstraintError):
        typed_schema(schema)


@pytest.mark.parametrize(
    "schema",
    [
        {"title": "string", "age": "integer"},
        {"age": int},
        {"name": "str"},
        {"name": "The person's name"},
        {"tags": ["string"]},
        {"description": {"type": "string"}},
        {"input_schema": {"type": "object"}},
        {"age": {"type": "integer"}},
        {"name": "person", "schema": {"type": "object"}},
    ],
    ids=str,
)
def test_a_dict_that_only_looks_like_a_schema_is_an_error(schema):
    with pytest.raises(ConstraintError, match="constrains nothing"):
        typed_schema(schema)


@pytest.mark.parametrize(
    "schema", [{}, {"title": "string"}, {"$defs": {"type": {}}}, {"type": "null", "x": "string"}]
)
def test_annotations_are_no_sign_of_a_mistake(schema):
    assert typed_schema(schema).schema == schema
