"""Ending a flow on one of our own errors."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec

from prefect.client.schemas.objects import State
from prefect.states import Failed

from sellerflow.errors import SellerflowError

P = ParamSpec("P")
Body = Callable[P, Coroutine[Any, Any, State[Any]]]


def failing_plainly(body: Body[P]) -> Body[P]:
    """Turn our errors into a Failed state with their message, which is what the UI and an alert show."""

    @wraps(body)
    async def guarded(*args: P.args, **kwargs: P.kwargs) -> State[Any]:
        try:
            return await body(*args, **kwargs)
        except SellerflowError as error:
            return Failed(message=str(error), data=error)

    return guarded
