"""The application: the API, the page, and how failures are told."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from kgstore.errors import InputError, LacqError
from lacq.core.text import plain
from lacq.service.annotation import AnnotationService
from lacq.service.tickets import StaleError
from lacq_cli.web import api, forms
from lacq_cli.web.guards import MAX_BODY, SIGN_IN, Access, Guard, cookie_name

STATIC = Path(__file__).with_name("static")

_FAILURES = {
    400: "The request cannot be carried out.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin is foreign.",
    409: "The question or answer is no longer there, or the new class's name is taken.",
    422: "The request is malformed.",
    503: "The store, the disk or the workers cannot be used just now.",
}


class Failure(BaseModel):
    detail: str


def create_app(service: AnnotationService, access: Access) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPI(
        title="lacq",
        version=version("lacq"),
        docs_url=None,  # both of the documentation pages load their code from another host
        redoc_url=None,
        lifespan=lifespan,
        responses={status: {"model": Failure, "description": text} for status, text in _FAILURES.items()},
        exception_handlers=dict.fromkeys((LacqError, OSError, RequestValidationError), _failure),
    )
    app.state.service = service

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Needs no token, and leaves the store alone."""
        return {"status": "ok"}

    @app.post(SIGN_IN, status_code=204)
    async def sign_in(form: forms.SignIn, request: Request, response: Response) -> None:
        """Keep the token in a cookie, which a browser also sends for pictures. A program sends a Bearer header."""
        if not access.accepts(form.token):
            raise HTTPException(401, "that is not this service's token")
        if access.token:
            name, is_secure = cookie_name(request), request.url.is_secure
            response.set_cookie(name, access.token, httponly=True, samesite="strict", secure=is_secure)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY)
    app.add_middleware(Guard, access=access)
    return app


async def _failure(request: Request, error: Exception) -> Response:
    """One line, which never repeats a malformed request: it might hold the token."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": plain(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")}, 422)
    status = 409 if isinstance(error, StaleError) else 400 if isinstance(error, InputError) else 503
    return JSONResponse({"detail": plain(error)}, status)
