import pytest

from tests.constraints.languages import VOCABULARY, check
from tokentrie.constraints.schema.language import shape_language
from tokentrie.constraints.tools.definitions import call_shape, load_tools, read_parameters
from tokentrie.errors import ConstraintError
from tokentrie.prompting.outlines import outline

FIELDS = {"city": {"type": "string"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["city"]}


def calls(definition):
    tools = load_tools([definition])
    offered = list(tools.values())
    return shape_language(call_shape(offered, read_parameters(tools, offered)), VOCABULARY)


def call(arguments):
    return f'{{"name": "f", "arguments": {arguments}}}'


@pytest.mark.parametrize(
    "definition",
    [
        {"name": "f", "input_schema": SCHEMA},
        {"type": "custom", "name": "f", "input_schema": SCHEMA, "cache_control": {"type": "x"}},
        {"name": "f", "inputSchema": SCHEMA, "outputSchema": {"type": "object"}},
        {"type": "function", "function": {"name": "f", "inputSchema": SCHEMA}},
        {"name": "f", "parameters": SCHEMA, "input_schema": SCHEMA},
    ],
)
def test_each_vendors_form_is_read(definition):
    check(calls(definition), [call('{"city": "Oslo"}')], [call("{}")])


@pytest.mark.parametrize(
    "rest",
    [{}, {"parameters": {}}, {"parameters": {"properties": {}}}, {"outputSchema": SCHEMA}],
)
def test_a_tool_may_take_nothing(rest):
    check(calls({"name": "f", **rest}), [call("{}")], [call('{"city": "Oslo"}')])


@pytest.mark.parametrize(
    ("named", "definition"),
    [
        ("parameters", {"type": "function", "function": {"name": "f"}, "parameters": SCHEMA}),
        ("inputSchema", {"name": "f", "parameters": {}, "inputSchema": SCHEMA}),
        ("arguments", {"name": "f", "arguments": [{"name": "city"}]}),
        ("schema", {"name": "f", "schema": SCHEMA}),
        ("properties", {"name": "f", "properties": FIELDS}),
        ("city", {"name": "f", **FIELDS}),
        ("city", {"name": "f", "parameters": FIELDS}),
        ("city", {"name": "f", "parameters": {"city": "Where to look"}}),
        ("city", {"name": "f", "parameters": {"type": "object", **FIELDS}}),
        ("city", {"name": "f", "parameters": {**FIELDS, "required": ["city"]}}),
        ("json", {"name": "f", "inputSchema": {"json": SCHEMA}}),
    ],
)
def test_a_schema_that_would_be_ignored_is_refused_by_name(named, definition):
    with pytest.raises(ConstraintError, match=named):
        calls(definition)


def test_unknown_keys_beside_real_fields_are_harmless():
    schema = {**SCHEMA, "options": {"type": "object"}, "javaType": "String", "extends": "a.json"}
    check(calls({"name": "f", "parameters": schema}), [call('{"city": "Oslo"}')])


def test_a_tool_that_cannot_be_called_need_not_be_enforceable():
    tools = load_tools([{"name": "f"}, {"name": "g", "parameters": {"not": SCHEMA}}])
    assert outline(read_parameters(tools, [tools["f"]])["g"]) == "object"
