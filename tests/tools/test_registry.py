import pytest

from remit.core.tool import ToolSpec
from remit.tools.registry import ToolIndex


def spec(name, description="", parameters=None, **more):
    return ToolSpec(name=name, description=description, parameters=parameters or {}, effect="read", **more)


UNITS = {
    "properties": {"scale": {"anyOf": [{"enum": ["celsius", "kelvin"]}]}, "postcode": {"type": "string"}}
}
INDEX = ToolIndex(
    [
        spec("list_orders", "List the orders of a customer, to refund or cancel."),
        spec("refundOrder", "Give a buyer's money back.", tags=("billing",)),
        spec("weather", "Tomorrow's forecast.", UNITS),
        spec("calculate", "Evaluate an expression."),
        spec("do", "查询库存"),
    ]
)


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("Please refund order 7", "refundOrder"),
        ("a billing matter", "refundOrder"),
        ("forecasts", "weather"),
        ("in Kelvin", "weather"),
        ("by postcode", "weather"),
        ("some calculations", "calculate"),
        ("库存", "do"),
        ("do", "do"),
        ("Give the buyer's money back after list_orders", "list_orders"),
    ],
)
def test_a_tool_is_found_by_its_name_description_tags_or_parameters(query, best):
    assert INDEX.rank(query, 1) == [best]


def test_only_allowed_tools_are_ranked_and_the_limit_counts_those():
    assert INDEX.rank("refund order", 1, among=["list_orders", "weather", "gone"]) == ["list_orders"]
    assert INDEX.rank("refund order", 5, among=[]) == []


def test_equal_tools_keep_their_order():
    assert ToolIndex([spec(name, "Send mail.") for name in "cxb"]).rank("mail", 2) == ["c", "x"]


@pytest.mark.parametrize("query", ["", "string", '" OR * NEAR(', "\ud800\0", "zq" * 1_000_000], ids=range(5))
def test_a_query_that_matches_nothing_gives_nothing(query):
    assert INDEX.rank(query, 10) == ToolIndex([]).rank(query, 10) == []


def test_the_end_of_a_long_query_counts():
    assert INDEX.rank("lorem " * 100_000 + "weather?", 10) == ["weather"]


def test_a_schema_that_is_cyclic_or_malformed_is_still_indexed():
    schema = {"properties": {"depth": 3}, "enum": 4, "items": None}
    schema["properties"]["child"] = schema
    assert ToolIndex([spec("tree", parameters=schema)]).rank("depth", 1) == ["tree"]
