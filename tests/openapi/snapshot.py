"""What the OpenAPI schema promises to callers. Run as a module (`make openapi`), it records the schema."""

import json
import re
from pathlib import Path

from evalserve_api.app import create_app
from evalserve_service.service import Service
from evalserve_service.settings import Settings

SNAPSHOT = Path(__file__).with_name("openapi.json")


def promises(document):
    """What a caller may rely on, as {place: type}. An addition to the schema only adds to these."""
    found = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            found[route] = operation["operationId"]
            for parameter in operation.get("parameters", []):
                found |= _described(f"{route} {parameter['in']} {parameter['name']}", parameter["schema"])
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for status, body in bodies.items():
                if body:
                    found[f"{route} {status}"] = "exists"
                for media_type, content in body.get("content", {}).items():
                    found |= _described(f"{route} {status} {media_type}", content.get("schema", {}))
    for name, schema in document["components"]["schemas"].items():
        found |= _described(name, schema)
    return found


def _described(place, schema):
    choices = schema.get("anyOf") or schema.get("oneOf") or [schema]
    found = {place: " | ".join(sorted({_type_of(choice) for choice in choices}))}
    for choice in choices:
        for value in choice.get("enum", [choice["const"]] if "const" in choice else []):
            found[f"{place} = {json.dumps(value)}"] = "allowed"
        for name, field in choice.get("properties", {}).items():
            found |= _described(f"{place}.{name}", field)
        for inner, mark in (("items", "[]"), ("additionalProperties", "{}")):
            if isinstance(choice.get(inner), dict):
                # An array's items keep their place when the field comes to take an object too.
                is_alone = sum(inner in each for each in choices) == 1
                suffix = mark if is_alone else f" as {_type_of(choice)}"
                found |= _described(place + suffix, choice[inner])
    return found


def _type_of(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "items" in schema:
        return f"array of {_type_of(schema['items'])}"
    return " ".join(filter(None, (schema.get("type", "any"), schema.get("format"))))


def _choices(kind):
    return {re.sub(r"^array of .*", "array", choice) for choice in kind.split(" | ")}


def _is_request(schema):
    return schema.get("additionalProperties") is False


def demands(document):
    """For each route and type of request, what a caller has to send."""
    found = {name: set(schema.get("required", ())) for name, schema in document["components"]["schemas"].items()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parts = [*operation.get("parameters", []), {"name": "body", **operation.get("requestBody", {})}]
            found[f"{method.upper()} {path}"] = {part["name"] for part in parts if part.get("required")}
    return found


def _changed_demands(before, now):
    """A request may not need more, and an answer may not leave out what it always had."""
    then, schemas = demands(before), before["components"]["schemas"]
    for place, names in demands(now).items():
        if place in then and place in schemas and not _is_request(schemas[place]):
            yield from (f"{place}.{name}: was always there" for name in sorted(then[place] - names))
        elif place in then:
            yield from (f"{place}.{name}: is now required" for name in sorted(names - then[place]))


def broken_promises(before, now):
    """An answer's field keeps its type. A request's may take more, and the items of its arrays are places too."""
    schemas = before["components"]["schemas"]
    requests = {name for name, schema in schemas.items() if _is_request(schema)}
    kept = promises(now)

    def holds(place, kind):
        if place.partition(".")[0] not in requests or place not in kept:
            return kept.get(place) == kind
        return _choices(kind) <= _choices(kept[place])

    return [
        f"{place}: was {kind}, is {kept.get(place, 'gone')}"
        for place, kind in promises(before).items()
        if not holds(place, kind)
    ] + list(_changed_demands(before, now))


if __name__ == "__main__":
    SNAPSHOT.write_text(json.dumps(create_app(Service(Settings())).openapi(), indent=1) + "\n")
