"""The OpenAPI spec, from the routes' own models. Run as a module, it prints the spec."""

import json
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from kpiloop.api.messages import Problem
from kpiloop.api.routes import ROUTES
from kpiloop.api.routing import LARGEST_ID, Route

MODE: JsonSchemaMode = "serialization"


def spec() -> dict[str, Any]:
    bodies: set[type[BaseModel]] = {route.given for route in ROUTES if route.given and route.method == "post"}
    replies: set[type[BaseModel]] = {Problem, *(route.reply for route in ROUTES)}
    models = sorted(bodies | replies, key=lambda model: model.__name__)
    _, schemas = models_json_schema(
        [(model, MODE) for model in models], ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "kpiloop",
            "version": version("kpiloop"),
            "description": "Times are milliseconds since 1970, UTC.",
        },
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}],
    }


def _json(model: type) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}}


def _operation(route: Route) -> dict[str, Any]:
    parameters: list[dict[str, Any]] = []
    operation = {
        "operationId": route.handler.__name__,
        "summary": route.summary,
        "description": f"Takes the right to {route.right}.",
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done", **_json(route.reply)},
            "default": {"description": "Refused (4xx), or worth trying again (503)", **_json(Problem)},
        },
    }
    if "{number}" in route.path:
        schema = {"type": "integer", "minimum": 0, "maximum": LARGEST_ID}
        parameters.append({"name": "number", "in": "path", "required": True, "schema": schema})
    if route.given and route.method == "post":
        operation["requestBody"] = {"required": True, **_json(route.given)}
    elif route.given:
        query = route.given.model_json_schema()
        for name, schema in query["properties"].items():
            # A query has no null: it leaves the parameter out.
            plain = schema["anyOf"][0] if "anyOf" in schema else schema
            parameters.append(
                {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": plain}
            )
    return operation


if __name__ == "__main__":
    print(json.dumps(spec(), indent=2))
