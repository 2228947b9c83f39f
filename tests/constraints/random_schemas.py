"""Seeded random schemas. With `bounded`, they use keywords that the automaton cannot enforce."""

NAMES = ["a", "ab", "name", "user", "username", "é", 'q"\\', ""]
CONSTANTS = [None, True, False, 0, 1, 12, -1.5, 1e-7, 2**70 // 999, "", "a", "ab", "晴\n\x7f", "😀"]
CONSTANTS += [[], [1, "a"], {}, {"a": [None], "b": 1}]
PATTERNS = [
    "^[a-c]+$",
    r"^\d{2}-\w$",
    "[a-z]",
    "^a|[b-z]$",
    '^["\\\\\n]{2}$',
    "^(?!a)[ab]{1,3}$",
    "^é?$",
]


def random_schema(random, *, bounded, depth=0):
    def inner():
        return random_schema(random, bounded=bounded, depth=depth + 1)

    kinds = ["string", "integer", "number", "boolean", "enum", "const", "types", "any"]
    containers = ["object"] * 3 + ["array", "array", "anyOf", "map", "tuple", "set", "reference"]
    kind = random.choice(kinds * bool(depth) + containers * (depth < 3))
    if kind == "object":
        names = random.sample(NAMES, random.randint(0, 4))
        schema = {"type": "object", "properties": {name: inner() for name in names}}
        schema["required"] = [name for name in names if random.random() < 0.5]
        if bounded and random.random() < 0.3:
            schema["additionalProperties"] = inner()
        if bounded and random.random() < 0.2:
            schema["patternProperties"] = {"^x": inner(), "^.?y$": inner()}
        return schema
    if kind in ("array", "tuple", "set"):
        counts = {"minItems": random.randint(0, 2), "maxItems": random.randint(2, 4)}
        schema = {"type": "array", **{k: v for k, v in counts.items() if random.random() < 0.5}}
        if kind == "set":
            return {**schema, "items": {"enum": random.sample(CONSTANTS, 3)}, "uniqueItems": True}
        if kind == "tuple":
            return {**schema, "prefixItems": [inner(), inner()], "items": random.choice([0, 1]) > 0}
        return {**schema, "items": inner()}
    if kind == "anyOf":
        return {"anyOf": [inner(), inner()]}
    if kind == "map":
        return {"type": "object", "additionalProperties": inner()}
    if kind == "reference":
        return {"$ref": "#/$defs/tree"}
    if kind == "enum":
        return {"enum": random.sample(CONSTANTS, 4)}
    if kind == "const":
        return {"const": random.choice(CONSTANTS)}
    if kind == "types":
        return {"type": random.sample(["null", "string", "integer", "number", "boolean"], 2)}
    if kind == "any":
        return {}
    return {"type": kind, **(_limits(random, kind) if bounded else {})}


def _limits(random, kind):
    if kind == "string":
        lengths = {"minLength": random.randint(0, 2), "maxLength": random.randint(2, 5)}
        pattern = {"pattern": random.choice(PATTERNS)}
        return random.choice([lengths, pattern, {"format": random.choice(["date", "uuid"])}])
    low = random.choice([-100, -1.25, -1, 0, 0.001, 0.5, 7, 99.9])
    limits = [
        (random.choice(["minimum", "exclusiveMinimum"]), low),
        (random.choice(["maximum", "exclusiveMaximum"]), low + random.choice([4, 10.5, 1000])),
    ] + [("multipleOf", 3)] * (kind == "integer")
    return dict(random.sample(limits, random.randint(1, len(limits))))


def random_document(random, *, bounded):
    children = {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 1}
    tree = {"type": "object", "properties": {"a": {"type": "boolean"}, "name": children}}
    return {**random_schema(random, bounded=bounded), "$defs": {"tree": tree}}
