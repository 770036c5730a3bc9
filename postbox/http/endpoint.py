"""Runs a route: check the caller, convert the input, call the function, encode its reply."""

import logging
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from postbox.database import UNREACHABLE, clean_text
from postbox.http.call import CALL
from postbox.http.guard import authorize
from postbox.http.routing import Call, Problem, Route
from postbox.http.struct_fields import fields_of
from postbox.spelling import suggestion

log = logging.getLogger(__name__)


def endpoint(route: Route) -> Handler:
    status = route.success

    async def handle(request: web.Request) -> web.StreamResponse:
        call = Call(request, route)
        request[CALL] = call
        try:
            if route.scopes:
                await authorize(call, route)
            reply = await route.function(call, **await _arguments(call, route))
        except web.HTTPRedirection as redirect:
            reply = web.Response(status=redirect.status, headers=redirect.headers)
        finally:
            call.close()
        response = _as_response(reply, status)
        if route.is_audited and response.status < 400 and hasattr(call, "token"):
            action = f"{route.method} {route.plain_path.format_map(request.match_info)}"
            await audit_change(call, action, {**request.query, **call.audit_detail})
        return response

    return handle


def _as_response(reply: object, status: int) -> web.StreamResponse:
    if isinstance(reply, web.StreamResponse):
        return reply
    return web.Response(status=status) if reply is None else json_response(reply, status)


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(
        status=status, body=msgspec.json.encode(value), content_type="application/json"
    )


async def _arguments(call: Call, route: Route) -> dict[str, Any]:
    types = route.types
    arguments = {
        name: _path_part(call, name, types[name]) for name in route.path_parts if name in types
    }
    if "query" in types:
        arguments["query"] = _query(call, route, types["query"])
    if "body" in types:
        arguments["body"] = await (
            call.read() if types["body"] is bytes else call.parse(types["body"])
        )
    return arguments


def _path_part(call: Call, name: str, kind: Any) -> Any:
    try:
        return msgspec.convert(_storable(name, call.request.match_info[name]), kind, strict=False)
    except msgspec.ValidationError as error:
        raise Problem(404, f"There is nothing with that {name}: {error}") from None


def _query(call: Call, route: Route, kind: Any) -> Any:
    given = call.request.query
    lists = fields_of(kind, msgspec.inspect.CollectionType)
    values: dict[str, object] = {}
    for name in given:
        if name not in lists:
            if route.page or not route.scopes:
                continue  # links pick up tracking parameters, and hubs add their own
            raise Problem(400, f"Unknown parameter {name}.{suggestion(name, lists)}")
        texts = [_storable(name, text) for text in given.getall(name) if text or not route.page]
        if lists[name]:
            values[name] = texts
        elif len(texts) > 1:
            raise Problem(400, f"{name} is given more than once.")
        elif texts:
            values[name] = texts[0]
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Problem(400, f"Bad parameter: {str(error).replace('`$.', '`')}") from None


def _storable(name: str, text: str) -> str:
    if clean_text(text) != text:
        raise Problem(400, f"{name} holds a NUL or is not UTF-8.")
    return text


async def audit_change(call: Call, action: str, detail: dict[str, object]) -> None:
    try:
        await call.audit(call.token, action, detail)
    except UNREACHABLE:  # the change itself is made, so the caller must not be told to repeat it
        log.warning(
            "An audit entry could not be stored",
            extra={"action": action, "token_id": call.token.id},
        )
