"""The HTTP interface of a ``Session``, which only this computer's user can reach."""

import errno
import json
import mimetypes
import secrets
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import (
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from ..labelling.session import Session
from ..labelling.store import RevisionConflictError

_HOST = "127.0.0.1"
_MAX_BODY_BYTES = 2**24
_SHUTDOWN_TIMEOUT = 1  # Seconds.
_HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


class PageServer(uvicorn.Server):
    """Serves the page of ``session``. The constructor binds the socket; port 0 is any free one.

    Attributes
    ----------
    url : str
        The address of the page, whose path is a random token.
    launch_url : str
        Redirects to ``url`` once. It is for a browser's command line, which other users can read.
    """

    def __init__(self, session: Session, port: int = 0) -> None:
        mimetypes.add_type("text/javascript", ".js")  # The Windows registry may say otherwise.
        self._listener = socket.create_server((_HOST, port))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token, launch_token = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        origin = f"http://{_HOST}:{self._listener.getsockname()[1]}"
        self.url, self.launch_url = f"{origin}/{token}/", f"{origin}/{launch_token}/"
        config = uvicorn.Config(
            _make_app(session, token, launch_token),
            headers=_HEADERS,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT,
        )
        super().__init__(config)

    def serve_page(self) -> None:
        """Handle requests until a signal arrives or ``should_exit`` is set."""
        with self._listener:
            self.run([self._listener])


class _TokenMiddleware:
    """Rejects a request unless the first segment of its path is the token."""

    def __init__(self, app: ASGIApp, token: str, launch_token: str) -> None:
        self.app, self.token, self.launch_token = app, token, launch_token
        self.is_launched = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        first_segment = scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
        app: ASGIApp = PlainTextResponse("Open the address that the command printed.", 403)
        if secrets.compare_digest(first_segment, self.token.encode()):
            app = self.app
        elif (
            secrets.compare_digest(first_segment, self.launch_token.encode())
            and not self.is_launched
        ):
            app, self.is_launched = RedirectResponse(f"/{self.token}/"), True
        await app(scope, receive, send)


def _make_app(session: Session, token: str, launch_token: str) -> Starlette:
    def get_state(request: Request) -> Response:
        query = request.query_params
        known_versions = (int(query.get(key, -1)) for key in ("revision", "model_version"))
        return JSONResponse(session.poll_state(*known_versions))

    async def post_edit(request: Request) -> Response:
        return JSONResponse(await run_in_threadpool(session.apply_edit, await request.json()))

    def post_export(request: Request) -> Response:
        return JSONResponse({"path": str(session.export_results(request.path_params["kind"]))})

    def get_edges(request: Request) -> Response:
        edges = session.get_frame_edges(**request.path_params)
        return Response(edges.tobytes(), media_type="application/octet-stream")

    def get_frames(request: Request) -> Response:
        lines = _iter_json_lines(session.iter_frames(**request.path_params))
        return StreamingResponse(lines, media_type="application/x-ndjson")

    routes = [
        Route("/state", get_state),
        Route("/edit", post_edit, methods=["POST"]),
        Route("/export/{kind}", post_export, methods=["POST"]),
        Route("/edges/{recording_index:int}", get_edges),
        Route("/frames/{recording_index:int}/{start:int}/{stop:int}", get_frames),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"]),
            Middleware(_TokenMiddleware, token=token, launch_token=launch_token),
        ],
        exception_handlers=dict.fromkeys([ValueError, OSError], _make_error_response),
        max_body_size=_MAX_BODY_BYTES,
    )


def _iter_json_lines(items: Iterator[Any]) -> Iterator[str]:
    """Yield a line per item. The status is already sent, so an error becomes the last line."""
    try:
        for item in items:
            yield json.dumps(item) + "\n"
    except (ValueError, OSError) as error:
        yield json.dumps({"error": str(error)}) + "\n"


def _make_error_response(request: Request, error: Exception) -> Response:
    status = 500 if isinstance(error, OSError) else 400
    message = str(error)
    if isinstance(error, RevisionConflictError):
        status = 409
    elif getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        message = "The disk is full. Free some space, and try again."
    elif isinstance(error, PermissionError):
        message += " If the file is open in a spreadsheet program, close it."
    return JSONResponse({"error": message}, status)
