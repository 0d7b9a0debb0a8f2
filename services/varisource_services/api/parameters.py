"""Refusing a query parameter that a route doesn't know: a misspelt filter would match all."""

from collections.abc import Callable, Coroutine, Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from fastapi import Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from varisource_schemas.base import Page
from varisource_services.errors import ServiceError

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_LONGEST_SHOWN = 40
_OF_EVERY_LIST = ("limit", "cursor", "order")  # also of one that is always a single page


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def strict(request: Request) -> Response:
            await self.admit(request)
            for name in (each for each in request.query_params if each not in self._known):
                raise ServiceError(self._refusal(name[:_LONGEST_SHOWN]))
            return await handle(await self.read(request))

        return strict

    async def admit(self, request: Request) -> None:
        """Raise if the caller may not use this route."""

    async def read(self, request: Request) -> Request:
        return request

    @cached_property
    def _known(self) -> list[str]:
        is_list = isinstance(self.response_model, type) and issubclass(self.response_model, Page)
        paging = _OF_EVERY_LIST if is_list and self.methods == {"GET"} else ()
        return sorted({*_names(self.dependant), *paging})

    def _refusal(self, name: str) -> str:
        if near := get_close_matches(name, self._known, 1, 0.7):
            return f"There is no query parameter {name!a} here. Did you mean {near[0]}?"
        known = ", ".join(self._known) or "none"
        return f"There is no query parameter {name!a} here. This route takes {known}."


def _names(dependant: Dependant) -> Iterator[str]:
    for field in dependant.query_params:
        kind = field.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from (each.alias or name for name, each in kind.model_fields.items())
        else:
            yield field.alias
    for each in dependant.dependencies:
        yield from _names(each)
