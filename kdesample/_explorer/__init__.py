"""The explorer: a marimo app that shows scores and races samplers, and the server behind it."""

import contextlib
import importlib.util
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import marimo
lazy import uvicorn
lazy from starlette.applications import Starlette
lazy from starlette.routing import Mount

from kdesample._base.types import Array
from kdesample._explorer import tables

_LOOPBACK = "127.0.0.1"


def require_extra() -> None:
    for package in ("marimo", "matplotlib", "anywidget", "drawdata"):
        if importlib.util.find_spec(package) is None:
            raise ModuleNotFoundError(
                f"the explorer needs {package}: install the 'explore' extra, with pip install \".[explore]\""
            )


def launch(
    columns: Mapping[Any, Array] | None,
    *,
    name: str = "",
    left_out: Mapping[str, Sequence[Any]] | None = None,
    port: int | None = None,
    browser: bool = True,
) -> int:
    """Serve the explorer on loopback until Ctrl-C, and return the exit status.

    Parameters
    ----------
    columns : dict of arrays, or None
        Numeric columns, with NaN for gaps, to offer ahead of the built-in data sets.
    name : str
        What to call them.
    left_out : dict, optional
        The names of the table's other columns, by the reason that they are not there.
    port : int, optional
        By default, any free one.
    browser : bool
        Whether to open the page.
    """
    if columns is not None and (remark := tables.offer(name or "Your table", columns, left_out or {})):
        print(f"kdesample: {remark}", file=sys.stderr)
    token = secrets.token_urlsafe(16)  # any page in the user's browser can reach loopback
    with contextlib.suppress(KeyboardInterrupt), _listen(port) as listener:
        port = listener.getsockname()[1]
        config = uvicorn.Config(_app(token, port), log_level="error", timeout_graceful_shutdown=2)
        address = f"http://{_LOOPBACK}:{port}/?access_token={token}"
        print(f"The explorer is at {address}\nPress Ctrl-C to stop it.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # it may block
        uvicorn.Server(config).run([listener])
    return 0


def _app(token: str, port: int) -> Any:
    """The ASGI app. On shutdown it closes its open pages, whose threads would keep Python from exiting."""
    cleanup = contextlib.AsyncExitStack()

    def prepared(app: Any) -> Any:
        app.state.port = port  # marimo names its cookie by this, and browsers share cookies among ports
        cleanup.push_async_callback(app.state.session_manager.shutdown)
        return app

    @contextlib.asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        async with cleanup:
            yield

    notebook = str(Path(__file__).with_name("app.py"))
    builder = marimo.create_asgi_app(quiet=True, token=token).with_app(
        path="", root=notebook, middleware=[prepared]
    )
    return Starlette(routes=[Mount("", builder.build())], lifespan=lifespan)


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port <= 65535:
        raise ValueError(f"port must be between 0 and 65535, not {port}")
    try:
        return socket.create_server((_LOOPBACK, port or 0))
    except OSError as error:
        raise OSError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); choose another"
        ) from None
