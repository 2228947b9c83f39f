import pytest

from tests.constraints.languages import VOCABULARY, check
from tokentrie.constraints.schema.language import shape_language
from tokentrie.constraints.tools.definitions import load_tools, read_arguments, read_leniently
from tokentrie.errors import ConstraintError
from tokentrie.prompting.outlines import outline

FIELDS = {"city": {"type": "string"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["city"]}


def arguments(definition):
    schema = load_tools([definition])["f"].parameters.schema
    return shape_language(read_arguments(schema).shape, VOCABULARY)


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
    check(arguments(definition), ['{"city": "Oslo"}'], ["{}"])


@pytest.mark.parametrize(
    "rest",
    [{}, {"parameters": {}}, {"parameters": {"properties": {}}}, {"outputSchema": SCHEMA}],
)
def test_a_tool_may_take_nothing(rest):
    check(arguments({"name": "f", **rest}), ["{}"], ['{"city": "Oslo"}'])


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
        arguments(definition)


def test_unknown_keys_beside_real_fields_are_harmless():
    schema = {**SCHEMA, "options": {"type": "object"}, "javaType": "String", "extends": "a.json"}
    check(arguments({"name": "f", "parameters": schema}), ['{"city": "Oslo"}'])


def test_a_tool_that_cannot_be_called_need_not_be_enforceable():
    assert outline(read_leniently({"$ref": "a.json"})) == "object"
