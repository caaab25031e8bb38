"""What every route under /v1 shares: who may call it, how its input is read, and its place in the spec."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NoReturn, cast, get_type_hints

from flask import Request, Response, current_app, g, request
from flask_openapi3.blueprint import APIBlueprint
from flask_openapi3.models.info import Info
from flask_openapi3.openapi import OpenAPI
from pydantic import BaseModel, ValidationError
from werkzeug.local import LocalProxy

from kpiloop.api.access import Caller
from kpiloop.api.messages import Problem
from kpiloop.domain.errors import InvalidInput, NotFound
from kpiloop.domain.validation import explain
from kpiloop.loop.monitors import Loop
from kpiloop.service.sandbox import Sandbox


@dataclass(frozen=True)
class Call:
    loop: Loop
    caller: Caller
    sandbox: Sandbox | None


call = cast(Call, LocalProxy(lambda: g.call))
v1 = APIBlueprint(
    "v1",
    __name__,
    url_prefix="/v1",
    abp_security=[{"token": []}],
    abp_responses={400: Problem, "default": Problem},
    operation_id_callback=lambda name, **_: name,
)


def _input_models() -> dict[str, type[BaseModel]]:
    return get_type_hints(current_app.view_functions[str(request.endpoint)])


def _refuse(error: ValidationError) -> NoReturn:
    where, model = next(one for one in _input_models().items() if one[1].__name__ == error.title)
    raise NotFound("no id is that large") if where == "path" else InvalidInput(explain(error, model))


class StrictRequest(Request):
    def get_json(self, *_: Any, **__: Any) -> Any:
        """flask-openapi3's own reading hides why a body is malformed, and takes `true` for the id 1."""
        return _input_models()["body"].model_validate_json(self.get_data(), strict=True)


class App(OpenAPI):
    request_class = StrictRequest

    def __init__(self) -> None:
        about = "Times are milliseconds since 1970, UTC. A GET takes the right to read, a POST to review."
        super().__init__(
            __name__,
            info=Info(title="kpiloop", version=version("kpiloop"), description=about),
            security_schemes={"token": {"type": "http", "scheme": "bearer"}},
            validation_error_status=400,
            validation_error_model=Problem,
            validation_error_callback=_refuse,
            doc_ui=False,
            static_folder=None,
        )
        self.register_api(v1)

    def make_response(self, rv: Any) -> Response:
        if isinstance(rv, BaseModel):
            rv = rv.model_dump_json(), {"Content-Type": "application/json", "Cache-Control": "no-store"}
        return super().make_response(rv)
