"""Errors as application/problem+json (RFC 9457)."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

import asyncpg
import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from postbox.database import UNREACHABLE, clean_text
from postbox.queues.errors import DefinitionError, DispatchError, UnknownId

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_UNSTORABLE = (
    asyncpg.CharacterNotInRepertoireError,
    asyncpg.UntranslatableCharacterError,
    asyncpg.NumericValueOutOfRangeError,
    asyncpg.DatetimeFieldOverflowError,
)


class ProblemDetails(msgspec.Struct):
    status: int
    title: str
    detail: str


class Problem(Exception):
    """Raise it in a route to refuse the request. `detail` names the cause."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.headers = headers

    def response(self) -> web.Response:
        details = ProblemDetails(
            self.status, HTTPStatus(self.status).phrase, clean_text(self.detail[:1000])
        )
        return web.Response(
            status=self.status,
            body=msgspec.json.encode(details),
            content_type=MEDIA_TYPE,
            headers=self.headers,
        )


@web.middleware
async def answer_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        if request.writer.output_size or (
            isinstance(error, web.HTTPException) and error.status < 400
        ):
            raise  # a redirect, or too late for another answer
        response = _as_problem(error, request).response()
        if not request.content.is_eof():
            response.force_close()
        return response


def _as_problem(error: Exception, request: web.Request) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, web.HTTPMethodNotAllowed):
        allowed = error.headers["Allow"]
        return Problem(405, f"This path takes {allowed}, not {request.method}.", {"Allow": allowed})
    if isinstance(error, web.HTTPNotFound):
        return Problem(404, "There is no such path. /openapi.json lists them.")
    if isinstance(error, web.HTTPException):
        return Problem(error.status, error.text or error.reason)
    if isinstance(error, UnknownId):
        return Problem(404, str(error))
    if isinstance(error, DispatchError | DefinitionError):
        return Problem(422, str(error))
    if isinstance(error, _UNSTORABLE) or type(error) is asyncpg.DataError:
        return Problem(422, f"A value cannot be stored: {str(error).splitlines()[0]}")
    if isinstance(error, UNREACHABLE):
        return Problem(
            503, "The database cannot be reached just now. Try again.", {"Retry-After": "2"}
        )
    # The route's pattern and not the path, which may hold a secret.
    resource = request.match_info.route.resource
    log.error("A request failed", exc_info=error, extra={"route": resource and resource.canonical})
    return Problem(500, "Something went wrong on our side. The log has the cause.")
