"""OpenAPI for routes that read their own bodies, made from the schemas that check them."""

from itertools import chain
from typing import Any

from fastapi import FastAPI, Path
from pydantic import BaseModel

from app.api.access import is_open
from app.api.media import FILE_TYPES, FORM, JSON, JSON_LINES
from app.options import IN_BODY_ONLY

EXAMPLE_MODEL = "docs-example"
"""The examples train, use and delete this model, and so touch none of the user's."""

_FILE = {
    "type": "string",
    "format": "binary",
    "description": "CSV, TSV, Parquet, xlsx, a JSON list of objects or JSON Lines; may be gzipped.",
}
_PATH_FIELDS = {
    "model": ("The model's name.", {"type": "string"}, EXAMPLE_MODEL),
    "version": ("The version's number.", {"type": "integer"}, 1),
}

_bodies: dict[str, tuple[type[BaseModel], dict[str, Any], bool]] = {}


def path_field(name: str, example: object = None) -> Any:
    text, _, usual = _PATH_FIELDS[name]
    example = example or usual
    return Path(description=text, openapi_examples={str(example): {"value": example}})


def takes(
    schema: type[BaseModel], examples: dict[str, Any], *, table: bool = True
) -> dict[str, Any]:
    """A route's `openapi_extra`. It is spelt out only when the document is first asked for."""
    _bodies[schema.__name__] = schema, examples, table
    return {"x-body": schema.__name__}


def complete(app: FastAPI) -> None:
    """Make `app.openapi` add the bodies, their options and the key."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        if "securitySchemes" not in components:
            key = {
                "type": "http",
                "scheme": "bearer",
                "description": "Needed if the service has a key.",
            }
            components["securitySchemes"] = {"key": key}
            for path, operations in document["paths"].items():
                for operation in operations.values():
                    operation["security"] = [] if is_open(path) else [{"key": []}, {}]
                    if name := operation.pop("x-body", None):
                        _add_body(path, operation, name, components["schemas"])
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _add_body(path: str, operation: dict[str, Any], name: str, schemas: dict[str, Any]) -> None:
    model, examples, table = _bodies[name]
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    schema["properties"] = {key: _without_default(own) for key, own in schema["properties"].items()}
    schemas |= schema.pop("$defs", {}) | {name: schema}
    values = {title: {"value": value} for title, value in examples.items()}
    content: dict[str, Any] = {
        JSON: {"schema": {"$ref": f"#/components/schemas/{name}"}, "examples": values}
    }
    parameters = [
        {
            "name": field,
            "in": "path",
            "required": True,
            "description": text,
            "schema": kind,
            "example": example,
        }
        for field, (text, kind, example) in _PATH_FIELDS.items()
        if f"{{{field}}}" in path
    ]
    if table:
        form = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        content |= {FORM: {"schema": form}}
        content |= {kind: {"schema": _FILE} for kind in (*FILE_TYPES, JSON_LINES[0])}
        fields = schema["properties"].items()
        parameters += [_query_option(*field) for field in fields if field[0] not in IN_BODY_ONLY]
    operation["parameters"] = parameters
    operation["requestBody"] = {"required": True, "content": content}


def _without_default(field: dict[str, Any]) -> dict[str, Any]:
    """The docs page and generated clients send defaults, to clash with what the caller gives."""
    default = field.pop("default", None)
    if default not in (None, []):
        field["description"] += f" Default: {str(default).lower()}."
    return field


def _query_option(name: str, field: dict[str, Any]) -> dict[str, Any]:
    kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
    schema = {k: v for k, v in kinds[0].items() if k not in ("description", "title")}
    if len(kinds) > 1:
        words = [_words(kind) for kind in kinds]
        schema = {"type": "string"} | ({"enum": [*chain(*words)]} if all(words) else {})
    return {"name": name, "in": "query", "description": field["description"], "schema": schema}


def _words(kind: dict[str, Any]) -> list[str]:
    """Every value of a type, as a query spells it; none if they are endless."""
    if kind.get("type") == "boolean":
        return ["true", "false"]
    return [kind["const"]] if "const" in kind else list(kind.get("enum", ()))
