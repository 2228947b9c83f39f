"""Schemas from pydantic, adjusted so that what the schema allows also validates."""

import dataclasses
import functools
import inspect
import json
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Any, Final

import pydantic
import typing_extensions
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import SchemaError, core_schema

from tokentrie.constraints.json_rules import MAX_FRACTION_DIGITS, MAX_INTEGER_DIGITS
from tokentrie.constraints.schema.arrays import MAX_DISTINCT_CHOICES
from tokentrie.constraints.schema.reader import read_schema
from tokentrie.constraints.types.key_types import CONSTANT, KEY_TYPE, with_constant_keys
from tokentrie.constraints.types.standard_types import legend
from tokentrie.errors import ConstraintError

_NUMERIC_LIMITS: Final = ("ge", "gt", "le", "lt", "multiple_of")
_WEB_ADDRESS: Final = r"://[a-z0-9]+(?:[.-][a-z0-9]+)*(?::[1-9]\d{0,3})?(?:[/?#][!-~]*)?$"
_KEY_TYPES: Final = {  # by format
    **dict.fromkeys(("date-time", "date-time-local"), "datetime"),
    **dict.fromkeys(("time", "time-local"), "time"),
    **dict.fromkeys(("path", "file-path", "directory-path"), "path"),
    **dict.fromkeys(("uuid", *(f"uuid{version}" for version in range(1, 9))), "lower"),
    "ipv6": "ip",
    "duration": "duration",
}
_new_typed_dict: Final[Any] = typing_extensions.TypedDict


class _Generator(GenerateJsonSchema):
    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        result = super().generate_inner(schema)
        if result.get("properties") == {}:
            result.setdefault("additionalProperties", False)  # Or it would be a free object.
        return result

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Pydantic needs the tag in the input, even where the field has a default."""
        result = super().tagged_union_schema(schema)
        if tag := result.get("discriminator", {}).get("propertyName"):
            result["required"] = [tag]
        result["anyOf"] = result.pop("oneOf")
        return result

    def enum_schema(self, schema: core_schema.EnumSchema) -> JsonSchemaValue:
        result = super().enum_schema(schema)
        for key, names in legend(schema["members"]).items():
            result[key] = f"{result.get(key, '')} {names}".lstrip()
        return result

    def set_schema(self, schema: core_schema.SetSchema) -> JsonSchemaValue:
        return self._as_set(super().set_schema(schema))

    def frozenset_schema(self, schema: core_schema.FrozenSetSchema) -> JsonSchemaValue:
        return self._as_set(super().frozenset_schema(schema))

    def _as_set(self, result: JsonSchemaValue) -> JsonSchemaValue:
        """Where repeats cannot be prevented, loading the set drops them."""
        try:
            choices = self.resolve_ref_schema(result.get("items", {})).get("enum", ())
        except RuntimeError:  # The items are of a model that is still being described.
            choices = ()
        if not 0 < len(choices) <= MAX_DISTINCT_CHOICES:
            result.pop("uniqueItems", None)
        return result

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """Pydantic describes only keys that are strings, but loads others from their spellings."""
        result = super().dict_schema(schema)
        for value in result.pop("patternProperties", {}).values():
            result["additionalProperties"] = value
        result.pop("propertyNames", None)
        if "keys_schema" not in schema:
            return result
        key = self.generate_inner(schema["keys_schema"])
        options = [self.resolve_ref_schema(option) for option in key.get("anyOf", [key])]
        if all("enum" in option or "const" in option for option in options):
            values = [value for each in options for value in each.get("enum", [each.get("const")])]
            marks = {} if all(isinstance(value, str) for value in values) else {KEY_TYPE: CONSTANT}
            return result | {"propertyNames": key} | marks
        # Keys of two types could load as one, so a union's keys are all of one of its types.
        key = next((each for each in options if each.get("type") == "string"), options[0])
        if key.get("type") in ("object", "array"):
            raise TypeError("the keys of a dict must be strings, numbers, booleans or enums")
        if key.keys() - {"type"} or key.get("type", "string") != "string":
            result["propertyNames"] = key
        if name := self._key_type(schema["keys_schema"], key):
            result[KEY_TYPE] = name
        return result

    def _key_type(self, schema: Any, key: JsonSchemaValue) -> str | None:
        while "schema" in schema:
            schema = schema["schema"]
        if schema["type"] in ("decimal", "url"):
            return str(schema["type"])
        if schema["type"] != "str" or "format" in key:
            return _KEY_TYPES.get(key.get("format", ""))
        strips, lowers, uppers = (
            schema.get(name, getattr(self._config, f"str_{name}"))
            for name in ("strip_whitespace", "to_lower", "to_upper")
        )
        return " ".join(["stripped"] * bool(strips) + ["lower"] * bool(lowers or uppers))

    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> JsonSchemaValue:
        return self._with_paths(super().model_fields_schema(schema), schema["fields"])

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._with_paths(super().typed_dict_schema(schema), schema["fields"])

    def dataclass_args_schema(self, schema: core_schema.DataclassArgsSchema) -> JsonSchemaValue:
        fields = {field["name"]: field for field in schema["fields"]}
        return self._with_paths(super().dataclass_args_schema(schema), fields)

    def _with_paths(self, result: JsonSchemaValue, fields: dict[str, Any]) -> JsonSchemaValue:
        """Pydantic lists a field with an `AliasPath` by its name, where it does not look for it."""
        if not getattr(self._config, "validate_by_alias", True):
            return result
        properties: dict[str, Any] = {}
        required = []
        for name, member in result.get("properties", {}).items():
            is_required = name in result.get("required", ())
            head, *steps = _alias_path(fields.get(name, {}).get("validation_alias")) or [name]
            for step in reversed(steps):
                member = _around(member, step, required=is_required)
            properties[head] = (
                {"allOf": [properties[head], member]} if head in properties else member
            )
            required += [head] * is_required
        result["properties"] = properties
        if required:
            result["required"] = list(dict.fromkeys(required))
        return result

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """A number where bounds apply, since they cannot be held on a string; else a string."""
        places, digits = schema.get("decimal_places"), schema.get("max_digits")
        number: JsonSchemaValue = super().decimal_schema(schema)["anyOf"][0]
        if any(name in schema for name in _NUMERIC_LIMITS):
            if places is not None:
                number.setdefault("multipleOf", float(f"1e-{places}"))
            if digits is not None:
                number.setdefault("multipleOf", 1)
                limit = 10 ** (digits - (places or 0))
                number["allOf"] = [{"exclusiveMinimum": -limit, "exclusiveMaximum": limit}]
            return number
        if digits is None:
            forms = [(MAX_INTEGER_DIGITS, MAX_FRACTION_DIGITS if places is None else places)]
        elif places is None:
            forms = [(whole, digits - whole) for whole in range(digits + 1)]
        else:
            forms = [(digits - places, places)]
        pattern = "|".join(
            (rf"(?:0|[1-9]\d{{0,{whole - 1}}})" if whole > 0 else "0")
            + (rf"(?:\.\d{{1,{fraction}}})?" if fraction else "")
            for whole, fraction in forms
        )
        text = {"type": "string", "pattern": f"^-?(?:{pattern})$"}
        return {"anyOf": [number, text]} if places is None and digits is None else text

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        naive = schema.get("tz_constraint") == "naive"
        return {"type": "string", "format": "date-time-local" if naive else "date-time"}

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        aware = schema.get("tz_constraint") not in (None, "naive")
        return {"type": "string", "format": "time" if aware else "time-local"}

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        """A duration's numbers may be larger than a timedelta holds."""
        return {"type": "string", "format": "duration", "pattern": r"^(?:\D+\d{1,6})+\D$"}

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        result = super().url_schema(schema)
        if schemes := schema.get("allowed_schemes"):
            del result["format"]
            names = "|".join(scheme.replace("+", r"\+") for scheme in schemes)
            result["pattern"] = f"^(?:{names}){_WEB_ADDRESS}"
        return result


def _alias_path(alias: Any) -> list[Any]:
    """Of an `AliasPath`, or the first of `AliasChoices` that has no plain name."""
    if not isinstance(alias, list) or not isinstance(alias[0], list):
        return alias if isinstance(alias, list) else []
    return [] if any(len(path) == 1 for path in alias) else list(alias[0])


def _around(member: JsonSchemaValue, step: str | int, *, required: bool) -> JsonSchemaValue:
    if isinstance(step, str):
        return {"type": "object", "properties": {step: member}, "required": [step] * required}
    if step < 0:
        return {"type": "array", "items": member, "minItems": -step * required}
    items = [*[True] * step, member]
    return {"type": "array", "prefixItems": items, "minItems": len(items) * required}


def adapt(annotation: Any) -> tuple[dict[str, Any], Callable[[str], object]]:
    try:
        if sys.version_info < (3, 12):
            annotation = _backported(annotation, {})
        adapter = pydantic.TypeAdapter(annotation)
        schema = adapter.json_schema(schema_generator=_Generator)
    except (TypeError, NameError, ValueError, RuntimeError, SchemaError) as error:
        cause = str(error).partition("\n")[0]
        raise ConstraintError(f"the type cannot be described as JSON: {cause}") from error
    if f'"{KEY_TYPE}": "{CONSTANT}"' not in json.dumps(schema, default=str):
        return schema, adapter.validate_json
    shapes = [read_schema(schema)]  # From JSON text, pydantic takes no "1" for a Literal[1].
    return schema, lambda text: adapter.validate_python(
        with_constant_keys(json.loads(text), shapes), strict=False
    )


def _backported(annotation: Any, twins: dict[object, Any]) -> Any:
    """Before Python 3.12 pydantic takes only the TypedDict of `typing_extensions`."""
    if not isinstance(annotation, type):
        arguments = typing.get_args(annotation)
        replaced = tuple(_backported(argument, twins) for argument in arguments)
        if all(map(operator.is_, arguments, replaced)):
            return annotation
        origin = typing.get_origin(annotation)
        if origin is types.UnionType:
            return functools.reduce(operator.or_, replaced)
        return origin[replaced if len(replaced) > 1 else replaced[0]]
    if annotation in twins:
        return twins[annotation]
    if typing.is_typeddict(annotation):
        twin = twins[annotation] = _new_typed_dict(annotation.__name__, {})
        for name, hint in typing.get_type_hints(annotation, include_extras=True).items():
            hint = _backported(hint, twins)
            if typing.get_origin(hint) not in (typing.Required, typing.NotRequired):
                hint = _marked(hint, required=name in vars(annotation)["__required_keys__"])
            twin.__annotations__[name] = hint
        return twin
    twins[annotation] = annotation
    if dataclasses.is_dataclass(annotation) and not hasattr(annotation, "__pydantic_fields__"):
        twins[annotation] = _backported_dataclass(annotation, twins)
    return twins[annotation]


def _backported_dataclass(kind: Any, twins: dict[object, Any]) -> Any:
    try:
        hints = typing.get_type_hints(kind, include_extras=True)
    except NameError:
        return kind
    replaced = {name: _backported(hint, twins) for name, hint in hints.items()}
    if replaced == hints:
        return kind
    fields = {
        name: _marked(replaced[name], required=parameter.default is parameter.empty)
        for name, parameter in inspect.signature(kind).parameters.items()
    }
    build = pydantic.AfterValidator(lambda values: kind(**values))
    return typing.Annotated[_new_typed_dict(kind.__name__, fields), build]


def _marked(hint: Any, *, required: bool) -> Any:
    mark: Any = typing.Required if required else typing.NotRequired
    return mark[hint]
