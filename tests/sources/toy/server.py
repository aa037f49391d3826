"""Amazon's side of the toy. A real source has a module in the sandbox instead."""

from datetime import date

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route


class VisitsApi:
    """Serves `/visits/DAY`, and passes every other call on to the sandbox's SP-API."""

    def __init__(self, clock, sandbox_endpoint):
        self._clock, self._sandbox_endpoint = clock, sandbox_endpoint
        self.has_role, self.empty = True, False
        routes = [
            Route("/visits/{day}", self._list),
            Route("/{path:path}", self._forward, methods=["GET", "PATCH"]),
        ]
        self.app = Starlette(routes=routes)

    def visits(self, day):
        """Late visits are added until a day is three days old."""
        age = min((self._clock.now().date() - day).days, 3)
        return {"MUG": day.day + age, "CAP": day.month + age}

    async def _list(self, request):
        if not self.has_role:
            return JSONResponse({"errors": [{"code": "Unauthorized", "message": "Access is denied."}]}, 403)
        return JSONResponse({} if self.empty else self.visits(date.fromisoformat(request.path_params["day"])))

    async def _forward(self, request):
        url = f"{self._sandbox_endpoint}{request.url.path}?{request.url.query}"
        answer = httpx.request(request.method, url, headers=request.headers, content=await request.body())
        return Response(answer.content, answer.status_code)
