"""/openapi.json, made from the routes' types."""

from collections.abc import Iterable, Iterator
from http import HTTPStatus
from importlib.metadata import version
from types import NoneType
from typing import Any, get_args

import msgspec
from aiohttp import web

from postbox.http.problems import MEDIA_TYPE, ProblemDetails
from postbox.http.routing import Call, Route, Routes

routes = Routes()
Json = dict[str, Any]


@routes.get("/openapi.json", scope=None)
async def get_openapi(call: Call) -> Json:
    """This API's description, as OpenAPI 3.1."""
    return describe(call.backend.routes) | {"servers": [{"url": call.link("") or "/"}]}


def describe(table: Iterable[Route]) -> Json:
    listed = [route for route in table if not route.page]
    schemas = _Schemas([ProblemDetails, *(kind for route in listed for kind in _types(route))])
    paths: Json = {}
    for route in listed:
        paths.setdefault(route.plain_path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Postbox", "version": version("postbox")},
        "paths": dict(sorted(paths.items())),
        "components": {
            "schemas": schemas.components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Schemas:
    """Made all at once, so that msgspec can tell apart types of the same name."""

    def __init__(self, types: list[Any]) -> None:
        self._types = types
        self._schemas, self.components = msgspec.json.schema_components(
            types, ref_template="#/components/schemas/{name}"
        )

    def __getitem__(self, kind: Any) -> Json:
        return kind if isinstance(kind, dict) else self._schemas[self._types.index(kind)]

    def resolved(self, kind: Any) -> Json:
        return dict(self.components[self[kind]["$ref"].rpartition("/")[2]])


def _types(route: Route) -> Iterator[Any]:
    yield from (route.types.get(name, str) for name in route.path_parts)
    yield from (kind for kind in _bodies(route).values() if not isinstance(kind, dict))
    yield from filter(None, (route.types.get("query"), _reply(route)))


def _bodies(route: Route) -> Json:
    if route.accepts or "body" not in route.types:
        return route.accepts or {}
    if route.types["body"] is bytes:
        return {"application/octet-stream": {"type": "string", "format": "binary"}}
    return {"application/json": route.types["body"]}


def _reply(route: Route) -> Any:
    """The type of a JSON reply, if the route gives one."""
    declared = route.types.get("return", NoneType)
    if declared is NoneType or _is_response(declared):
        return None
    if any(map(_is_response, get_args(declared))):
        return next((kind for kind in get_args(declared) if not _is_response(kind)), None)
    return declared


def _is_response(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, web.StreamResponse)


def _operation(route: Route, schemas: _Schemas) -> Json:
    operation: Json = {
        "operationId": route.function.__name__,
        "summary": route.summary,
        "tags": [route.plain_path.removeprefix("/api").split("/")[1]],
        "security": [{"token": []}] if route.scopes else [],
        "parameters": list(_parameters(route, schemas)),
        "responses": _responses(route, schemas),
    }
    if route.scopes:
        operation["description"] = f"Needs a token with scope {' or '.join(route.scopes)}."
    if bodies := _bodies(route):
        operation["requestBody"] = {
            "required": any(
                "$ref" not in schemas[kind] or schemas.resolved(kind)["required"]
                for kind in bodies.values()
            ),
            "content": {media: {"schema": schemas[kind]} for media, kind in bodies.items()},
        }
    return operation


def _parameters(route: Route, schemas: _Schemas) -> Iterator[Json]:
    for name in route.path_parts:
        yield {
            "name": name,
            "in": "path",
            "required": True,
            "schema": schemas[route.types.get(name, str)],
        }
    if "query" in route.types:
        query = schemas.resolved(route.types["query"])
        for name, schema in query["properties"].items():
            yield {
                "name": name,
                "in": "query",
                "required": name in query["required"],
                "schema": _never_null(schema),
            }


def _never_null(schema: Json) -> Json:
    """A query has no null: an optional parameter is left out."""
    schema = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    choices = [choice for choice in schema.pop("anyOf", ()) if choice != {"type": "null"}]
    return schema | (choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})


def _responses(route: Route, schemas: _Schemas) -> Json:
    content: Json = {route.produces: {}} if route.produces else {}
    if reply := _reply(route):
        content["application/json"] = {"schema": schemas[reply]}
    statuses = {*route.errors, 503}
    statuses |= {401, 403} if route.scopes else set()
    statuses |= {400, 404} if route.path_parts else set()
    statuses |= {400, 422} if "query" in route.types else set()
    statuses |= {400, 408, 413, 415, 422} if route.method != "GET" else set()
    problem = {MEDIA_TYPE: {"schema": schemas[ProblemDetails]}}
    contents = {status: problem if status >= 400 else {} for status in sorted(statuses)} | {
        route.success: content
    }
    # The HTTP parser refuses some requests itself, such as an address over 8,190 bytes.
    if 400 in contents:
        contents[400] = problem | {"text/plain": {}}
    return {
        str(status): {"description": HTTPStatus(status).phrase}
        | ({"content": media} if media else {})
        for status, media in contents.items()
    }
