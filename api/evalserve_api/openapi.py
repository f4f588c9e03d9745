"""The parts of the OpenAPI schema that FastAPI cannot infer, as routes read their own bodies and headers."""

from typing import Any, get_origin

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from evalserve_api.answers import JSON
from evalserve_api.idempotency import MOST_KEY_CHARACTERS
from evalserve_api.problems import problems
from evalserve_service.schemas.base import Problem

FORM = "multipart/form-data"
_REFERENCE = "#/components/schemas/{model}"
_described: dict[type[BaseModel], JsonSchemaMode] = {Problem: "serialization"}


def _header(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string", **schema}}


PREFER = _header(
    "Prefer", "`wait=SECONDS` delays the response until the run ends, for at most that many seconds (up to 300)."
)
PREFER["example"] = "wait=60"
IF_NONE_MATCH = _header("If-None-Match", "The `ETag` of an earlier response.")
IF_MATCH = _header(
    "If-Match", "The `ETag` of an earlier response. If the run has changed since then, the request has no effect."
)
IDEMPOTENCY_KEY = _header(
    "Idempotency-Key",
    "A key that makes retries safe. A request that is repeated with the same key takes effect only once.",
    minLength=1,
    maxLength=MOST_KEY_CHARACTERS,
)
LOCATION = {"Location": {"description": "The URL of the new resource", "schema": {"type": "string"}}}
BODY_PROBLEMS = problems(400, 408, 413, 415, 429)


def request_body(model: type[BaseModel], media_type: str = JSON) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    _described[model] = "validation"
    content: dict[str, Any] = {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}
    if media_type == FORM:  # else a list would be sent as one text, with commas
        lists = (name for name, field in model.model_fields.items() if get_origin(field.annotation) is list)
        content["encoding"] = {name: {"style": "form", "explode": True} for name in lists}
    extra: Any = model.model_config.get("json_schema_extra")
    if extra and "examples" in extra:
        first, *others = extra["examples"]
        # OpenAPI takes one of the two fields, and /docs shows a choice for the second.
        named = {each.get("task", "plain"): {"value": each} for each in (first, *others)}
        content |= {"examples": named} if others else {"example": first}
    return {"requestBody": {"required": True, "content": {media_type: content}}}


def rows_body(form: type[BaseModel], inline: type[BaseModel], *others: type[BaseModel]) -> dict[str, Any]:
    """For a route that takes a file or JSON."""
    content = request_body(form, FORM)["requestBody"]["content"] | request_body(inline)["requestBody"]["content"]
    if others:
        forms = (request_body(each)["requestBody"]["content"][JSON]["schema"] for each in (inline, *others))
        content[JSON]["schema"] = {"anyOf": list(forms)}
    return {"requestBody": {"required": True, "content": content}, "parameters": [IDEMPOTENCY_KEY]}


def makes_run(body: type[BaseModel], run: type[BaseModel], *errors: int, media_type: str = JSON) -> dict[str, Any]:
    """The arguments of the decorator of a POST that makes a run."""
    return {
        "status_code": 201,
        "response_model": run,
        "responses": {
            201: {"description": "The run, which has ended", "headers": LOCATION},
            202: {"description": "The run, which is queued or running", "model": run, "headers": LOCATION},
            **BODY_PROBLEMS,
            **problems(*errors),
        },
        "openapi_extra": request_body(body, media_type) | {"parameters": [PREFER, IDEMPOTENCY_KEY]},
    }


def complete(app: FastAPI, needs_key: bool) -> None:
    """Make `app.openapi()` also describe the request bodies, the problem document and the key."""
    inferred = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema is not None:
            return app.openapi_schema
        schema = inferred()
        _, described = models_json_schema(list(_described.items()), ref_template=_REFERENCE)
        components = schema["components"]
        components["schemas"] = dict(sorted((components["schemas"] | described["$defs"]).items()))
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}] if needs_key else [{}, {"key": []}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
