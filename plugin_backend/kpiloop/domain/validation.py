"""Pydantic's errors in our own words."""

from collections.abc import Iterator
from typing import get_args

from pydantic import BaseModel, ValidationError


def explain(error: ValidationError, model: type[BaseModel], prefix: str = "") -> str:
    """Each mistake with its key and what is allowed, and never the value, which may be a secret."""
    lines = []
    for mistake in error.errors():
        if mistake["type"] == "too_short" and error.error_count() > 1:
            continue  # a list whose only item is wrong is not also empty
        path = mistake["loc"]
        key = prefix + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
        problem = mistake["msg"].removeprefix("Value error, ")
        if mistake["type"] == "extra_forbidden":
            problem = f"unknown key; allowed: {', '.join(_model_at(model, path[:-1]).model_fields)}"
        elif mistake["type"] == "missing":
            problem = "required"
        elif mistake["type"] == "model_type":
            problem = f"should hold the keys {', '.join(_model_at(model, path).model_fields)}"
        lines.append(f"{key.lstrip('.')}: {problem}" if key else problem)
    return "\n".join(lines)


def _model_at(model: type[BaseModel], path: tuple[int | str, ...]) -> type[BaseModel]:
    for part in path:
        if isinstance(part, str) and part in model.model_fields:
            model = next(_models_in(model.model_fields[part].annotation), model)
    return model


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
