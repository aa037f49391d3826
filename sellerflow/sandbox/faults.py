"""Faults that a test injects into calls. The same seed picks the same calls."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from http.client import responses
from typing import Any, Literal, get_args

from .wire import Answer, Operation, Subject, encode

Kind = Literal["throttle", "error", "drop", "lose_answer", "truncate", "corrupt"]


@dataclass(eq=False)
class Fault:
    operation: str
    kind: Kind
    times: int | None = None
    probability: float = 1.0
    account: str | None = None
    marketplace: str | None = None
    product: str | None = None
    status: int | None = None
    body: object = None
    retry_after: float | str | timedelta | None = None
    hits: int = 0

    def applies(self, operation: str, subject: Subject) -> bool:
        return (
            self.operation in ("*", operation)
            and (self.times is None or self.hits < self.times)
            and self.account in (None, subject.account)
            and self.marketplace in (None, subject.marketplace)
            and self.product in (None, subject.product)
        )

    def refusal(self, operation: Operation) -> Answer:
        status = self.status or (429 if self.kind == "throttle" else 500)
        answer = operation.error(status, responses.get(status, "Error"))
        if isinstance(self.body, str | bytes):
            content = self.body.encode() if isinstance(self.body, str) else self.body
            answer = replace(answer, content=content)
        elif self.body is not None:
            answer = Answer(status, encode(self.body))
        if (wait := self.retry_after) is not None:
            seconds = round(wait.total_seconds()) if isinstance(wait, timedelta) else wait
            answer = replace(answer, headers={"retry-after": str(seconds)})
        return answer


class Faults:
    def __init__(self, seed: int, operations: set[str]) -> None:
        self._random = random.Random(seed)
        self._operations = operations | {"*"}
        self._active: list[Fault] = []
        self.on_call: Callable[[str, str | None], None] | None = None

    def add(self, operation: str, kind: Kind, **options: Any) -> Fault:
        """Make matching calls fail. `options` are `Fault`'s fields. Of several faults, the oldest is tried first."""
        if operation not in self._operations:
            raise ValueError(f"No operation {operation!r}. Use one of {sorted(self._operations)}.")
        if kind not in get_args(Kind):
            raise ValueError(f"No fault {kind!r}. Use one of {get_args(Kind)}.")
        fault = Fault(operation, kind, **options)
        self._active.append(fault)
        return fault

    def remove(self, fault: Fault) -> None:
        self._active.remove(fault)

    def clear(self) -> None:
        self._active.clear()

    def choose(self, operation: str, subject: Subject) -> Fault | None:
        if self.on_call:
            self.on_call(operation, subject.account)
        for fault in list(self._active):
            if fault.applies(operation, subject) and self._random.random() < fault.probability:
                fault.hits += 1
                return fault
        return None


def corrupt_body(answer: Answer) -> Answer:
    """The answer at its full length, with up to eight bytes in the middle inverted."""
    content = bytearray(answer.content)
    middle = slice(len(content) // 2, len(content) // 2 + 8)
    content[middle] = bytes(byte ^ 0xFF for byte in content[middle])
    return replace(answer, content=bytes(content))
