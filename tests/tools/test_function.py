import enum
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from remit import ToolContext, UsageError, tool


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str


@dataclass
class Label:
    code: str
    day: date


@tool(effect="write")
def ship(to: Address, context: ToolContext, speed: Speed = Speed.SLOW, boxes: int = Field(1, gt=0)) -> Label:
    """Ship a parcel.

    Args:
        to: Where it goes.
    """
    return Label(f"{to.city}-{speed.name}-{boxes}-{context}", date(2030, 1, 2))


def run(declared, **arguments):
    return declared.encode(declared.invoke(declared.normalise(arguments), "context"))


def test_the_schemas_come_from_the_hints_and_the_docstring():
    schema = ship.spec.parameters

    assert (ship.spec.description, schema["required"]) == ("Ship a parcel.", ["to"])
    assert list(schema["properties"]) == ["to", "speed", "boxes"]
    assert schema["properties"]["to"]["description"] == "Where it goes."
    assert schema["$defs"]["Speed"]["enum"] == ["slow", "fast"]
    assert ship.spec.returns["properties"]["day"]["format"] == "date"


def test_arguments_are_normalised_and_arrive_as_their_types():
    assert ship.normalise({"to": {"city": "Cork"}, "boxes": "2"}) == {
        "to": {"city": "Cork"},
        "speed": "slow",
        "boxes": 2,
    }
    assert run(ship, to={"city": "Cork"}, speed="fast") == {
        "code": "Cork-FAST-1-context",
        "day": "2030-01-02",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "to: Field required"),
        ({"to": {}}, "to.city: Field required"),
        ({"to": {"city": "a"}, "boxes": 0}, "greater than 0"),
        ({"to": {"city": "a"}, "speed": "warp"}, "'slow' or 'fast'"),
        ({"to": {"city": "a"}, "context": "forged"}, "no parameter context"),
        ({"to": {"city": "a"}, "p2": 5}, "no parameter p2"),
    ],
)
def test_invalid_arguments_get_a_precise_message(arguments, message):
    with pytest.raises(ValueError, match=message):
        ship.normalise(arguments)


def test_a_type_that_does_not_round_trip_is_still_converted_exactly_once():
    @tool(effect="read")
    def pay(cents: Annotated[int, AfterValidator(lambda euros: euros * 100)], pin: SecretStr) -> str:
        return f"{cents} {pin.get_secret_value()}"

    assert run(pay, cents=5, pin="1234") == "500 1234"


def test_any_parameter_name_works_and_so_do_methods_and_partials():
    class Shop:
        def look(self, json: str, _id: int, model_config: str = "x", shelf: int = 0) -> list:
            return [json, _id, model_config, shelf]

    fixed = tool(effect="read")(partial(Shop().look, shelf=7))

    assert (fixed.spec.name, run(fixed, json="a", _id=1)) == ("look", ["a", 1, "x", 7])
    assert "shelf" not in fixed.spec.parameters["properties"]


def test_a_tool_is_still_a_function():
    assert ship(Address(city="Cork"), None, boxes=1).code == "Cork-SLOW-1-None"


def untyped(a): ...
def variadic(*a: int): ...
def opaque(a: type(open)): ...
def fine(a: int): ...
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (untyped, {}, "needs a type hint"),
        (variadic, {}, "named parameters"),
        (opaque, {}, "no JSON form"),
        (generator, {}, "is a generator"),
        (fine, {"targets": ["b"]}, 'the target "b"'),
        (fine, {"scopes": "refunds"}, "scopes"),
        (fine, {"timeout": 0}, "timeout"),
        (fine, {"name": "a b"}, "name"),
        (fine, {"reconcile": lambda b: None}, "hook's parameter"),
    ],
)
def test_a_bad_declaration_is_refused_at_once(function, options, message):
    with pytest.raises(UsageError, match=message):
        tool(effect="read", **options)(function)
