"""Routes whose annotations are their contract: the same models parse, present and fill the OpenAPI spec."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import getdoc
from typing import Any, Literal, TypeVar, get_origin, get_type_hints

from flask import request
from pydantic import BaseModel, ValidationError

from kpiloop.api.access import Caller, Right
from kpiloop.config import explain
from kpiloop.domain.errors import InvalidInput, NotFound
from kpiloop.loop.watch import Loop
from kpiloop.simulation.demo import Sandbox

Method = Literal["get", "post"]
Handler = TypeVar("Handler", bound=Callable[..., BaseModel])
LARGEST_ID = 2**53 - 1


@dataclass(frozen=True)
class Call:
    loop: Loop
    caller: Caller
    sandbox: Sandbox | None


@dataclass(frozen=True)
class Route:
    """A handler takes the call, any `number` in its path, and any `given`: its query or its JSON body."""

    method: Method
    path: str
    right: Right
    handler: Callable[..., BaseModel]
    given: type[BaseModel] | None
    reply: type[BaseModel]

    @property
    def summary(self) -> str:
        return getdoc(self.handler) or ""

    def answer(self, call: Call, **arguments: Any) -> BaseModel:
        if arguments.get("number", 0) > LARGEST_ID:
            raise NotFound("no id is that large")
        if self.given:
            arguments["given"] = self._parse(self.given)
        return self.handler(call, **arguments)

    def _parse(self, model: type[BaseModel]) -> BaseModel:
        try:
            if self.method == "post":
                return model.model_validate_json(request.get_data(), strict=True)
            lists = {
                name for name, field in model.model_fields.items() if get_origin(field.annotation) is list
            }
            return model.model_validate(
                {key: all_ if key in lists else all_[-1] for key, all_ in request.args.lists()}
            )
        except ValidationError as error:
            raise InvalidInput(explain(error, model)) from None


ROUTES: list[Route] = []


def route(method: Method, path: str, right: Right = "read") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        ROUTES.append(Route(method, f"/v1{path}", right, handler, hints.get("given"), hints["return"]))
        return handler

    return register
