"""The path that every request takes: routing, faults and the call log."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from starlette import requests
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from .faults import Faults, corrupt_body
from .wire import Answer, Operation, Refusal, Request
from .world import World


@dataclass(frozen=True)
class Call:
    at: datetime
    operation: str
    account: str | None
    marketplace: str | None
    product: str | None
    status: int
    """The status that the sandbox answered, even if the client never got it. 0 for a dropped request."""
    path: str
    body: Any
    fault: str | None


class Gateway:
    def __init__(self, world: World, operations: list[Operation]) -> None:
        self._world = world
        self.calls: list[Call] = []
        self.crashes: list[Exception] = []
        self.faults = Faults(world.seed, {operation.name for operation in operations})
        routes = defaultdict(list)
        for each in operations:
            routes[each.method, each.path].append(each)
        self.app = Starlette(
            routes=[
                Route(path, partial(self._serve, candidates), methods=[method])
                for (method, path), candidates in routes.items()
            ]
        )
        self.app.router.redirect_slashes = False

    async def _serve(self, operations: list[Operation], http: requests.Request) -> Response:
        content = await http.body()
        request = Request(
            http.url.path,
            http.path_params,
            http.query_params,
            http.headers,
            content,
            _decode_json(content),
            http.scope["raw_path"],
        )
        operation = next(each for each in operations if each.matches(request))
        try:
            answer, fault = self._answer_and_log(operation, request)
        except Exception as crash:
            self.crashes.append(crash)
            raise
        if fault in ("drop", "lose_answer", "truncate"):
            http.state.hang_up(_first_half(answer) if fault == "truncate" else b"")
        headers = {
            "x-amz-rid": self._world.seeded_hex(20, "request", len(self.calls)).upper(),
            **answer.headers,
        }
        return Response(answer.content, answer.status, headers, answer.media_type)

    def _answer_and_log(self, operation: Operation, request: Request) -> tuple[Answer, str | None]:
        at, subject = self._world.now(), operation.subject(request)
        fault = self.faults.choose(operation.name, subject)
        kind = fault.kind if fault else None
        if fault and kind in ("throttle", "error", "drop"):
            answer = fault.refusal(operation)
        else:
            try:
                answer = operation.answer(request)
            except Refusal as refusal:
                answer = refusal.answer
        self.calls.append(
            Call(
                at=at,
                operation=operation.name,
                account=subject.account,
                marketplace=subject.marketplace,
                product=subject.product,
                status=0 if kind == "drop" else answer.status,
                path=request.path,
                body=None if operation.name == "upload" else request.json,
                fault=kind,
            )
        )
        return corrupt_body(answer) if kind == "corrupt" else answer, kind


def _decode_json(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _first_half(answer: Answer) -> bytes:
    size = len(answer.content)
    head = f"HTTP/1.1 {answer.status} \r\ncontent-type: {answer.media_type}\r\ncontent-length: {size}\r\n\r\n"
    return head.encode() + answer.content[: size // 2]
