"""What a field of a request looks like, for a caller who sent it in another shape."""

import json
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

_PLAIN = {str: "...", float: 0.5, int: 1, bool: True}


def _bare(annotation: Any) -> Any:
    """Of a union, the first side."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = next(side for side in get_args(annotation) if side is not NoneType)
    return annotation


def _fields(annotation: Any) -> dict[str, Any]:
    is_model = isinstance(annotation, type) and not get_origin(annotation) and issubclass(annotation, BaseModel)
    return {field.alias or name: field for name, field in annotation.model_fields.items()} if is_model else {}


def _sample(annotation: Any) -> Any:
    annotation = _bare(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if fields := _fields(annotation):
        if examples := annotation.model_config.get("json_schema_extra", {}).get("examples"):
            return examples[0]
        shown = [name for name, field in fields.items() if field.is_required()] or list(fields)[:1]
        return {name: _sample(fields[name].annotation) for name in shown}
    if origin in (list, dict):
        return [_sample(arguments[0])] if origin is list else {"name": _sample(arguments[1])}
    return arguments[0] if origin is Literal else _PLAIN.get(annotation, ["..."])


def shape_at(model: type[BaseModel], path: Sequence[str | int]) -> str | None:
    """As JSON. None if the path leads into a side of a union, which has words of its own."""
    annotation: Any = model
    for step in path:
        annotation = _bare(annotation)
        if step in (fields := _fields(annotation)):
            annotation = fields[str(step)].annotation
        elif get_origin(annotation) in (list, dict):
            annotation = get_args(annotation)[-1]
        else:
            return None
    sample = _sample(annotation)
    return json.dumps(sample) if isinstance(sample, list | dict) else None
