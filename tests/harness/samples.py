"""Generates sample values from a JSON Schema."""

import base64
from typing import Any

from jsonschema import Draft202012Validator

from harness.configs import Json

SAMPLE_TEXT = "a b&é=1"
SAMPLE_BYTES = b"\x00\xff\r\nfile"
FORMATS = {
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05+01:00",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "email": "ann+1@example.com",
    "uri": "https://example.com/a?b=c",
    "url": "https://example.com/a?b=c",
}
MAX_OPTIONAL_DEPTH = 6


def generate_sample(root: Json, include_optional: bool) -> Any:
    """A valid value. It has the optional properties only if `include_optional` is true."""
    validator = Draft202012Validator(root)

    def generate_value(schema: Json, depth: int) -> Any:
        schema = _flatten_schema(root, schema)
        for keyword in ("oneOf", "anyOf"):
            if keyword in schema:
                rest = {key: value for key, value in schema.items() if key != keyword}
                values = [generate_value({"allOf": [rest, branch]}, depth) for branch in schema[keyword]]
                return next(filter(validator.evolve(schema=schema).is_valid, values), values[0])
        if "const" in schema or "enum" in schema:
            return schema.get("enum", [schema.get("const")])[0]
        type_name = schema.get(
            "type", "object" if "properties" in schema else "array" if "items" in schema else "string"
        )
        match type_name if isinstance(type_name, str) else type_name[0]:
            case "object":
                properties = schema.get("properties", {})
                names = [
                    *(properties if include_optional and depth < MAX_OPTIONAL_DEPTH else []),
                    *schema.get("required", []),
                ]
                return {name: generate_value(properties.get(name, {}), depth + 1) for name in names}
            case "array":
                count = min(1 if schema.get("uniqueItems") else 2, schema.get("maxItems", 2))
                return [generate_value(schema.get("items", {}), depth + 1)] * max(count, schema.get("minItems", 0))
            case "integer" | "number":
                return min(max(7, schema.get("minimum", 0)), schema.get("maximum", 2**31))
            case "boolean":
                return True
            case _:
                return _generate_string(schema)

    value = generate_value(root, 0)
    validator.validate(value)
    return value


def _generate_string(schema: Json) -> str:
    if schema.get("contentEncoding") == "base64" or schema.get("format") == "byte":
        return base64.b64encode(SAMPLE_BYTES).decode()
    if "pattern" in schema:
        return str(schema["examples"][0])
    default_text = SAMPLE_TEXT.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    return FORMATS.get(schema.get("format", ""), default_text)


def _flatten_schema(root: Json, schema: Json) -> Json:
    parts = [root["$defs"][schema["$ref"].rpartition("/")[2]]] if "$ref" in schema else []
    merged = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    for part in (_flatten_schema(root, part) for part in [*parts, *schema.get("allOf", [])]):
        own_properties = merged.get("properties", {})
        part_properties = part.get("properties", {})
        common_properties = {
            name: {"allOf": [own_properties[name], part_properties[name]]}
            for name in own_properties.keys() & part_properties.keys()
        }
        required = [*merged.get("required", []), *part.get("required", [])]
        merged = (
            part
            | merged
            | (
                {"properties": own_properties | part_properties | common_properties}
                if own_properties or part_properties
                else {}
            )
        )
        merged["required"] = required
    return merged
