"""The explorer: a marimo app that shows scores and races samplers, and the server behind it."""

import contextlib
import importlib.util
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from kdesample._base.types import Array
from kdesample._explorer import tables

_LOOPBACK = "127.0.0.1"


def launch(
    columns: dict[str, Array] | None, *, name: str = "", port: int | None = None, browser: bool = True
) -> int:
    """Serve the explorer on loopback until Ctrl-C, and return the exit status.

    Parameters
    ----------
    columns : dict of arrays, or None
        Numeric columns, with NaN for gaps, to offer ahead of the built-in data sets.
    name : str
        What to call them.
    port : int, optional
        By default, any free one.
    browser : bool
        Whether to open the page.
    """
    for package in ("marimo", "matplotlib"):
        if importlib.util.find_spec(package) is None:
            raise ImportError(f"the explorer needs {package}: install kdesample with its 'explore' extra")
    import uvicorn

    if columns is not None:
        tables.offer(name or "Your table", columns)
    token = secrets.token_urlsafe(16)  # any page in the user's browser can reach loopback
    with contextlib.suppress(KeyboardInterrupt), _listen(port) as listener:
        server = uvicorn.Server(uvicorn.Config(_app(token), log_level="error", timeout_graceful_shutdown=2))
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?access_token={token}"
        print(f"The explorer is at {address}\nPress Ctrl-C to stop it.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # it may block
        server.run([listener])
    return 0


def _app(token: str) -> Any:
    """The ASGI app. On shutdown it closes its open pages, whose threads would keep Python from exiting."""
    import marimo
    from starlette.applications import Starlette
    from starlette.routing import Mount

    cleanup = contextlib.AsyncExitStack()

    def closing(app: Any) -> Any:
        cleanup.push_async_callback(app.state.session_manager.shutdown)
        return app

    @contextlib.asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        async with cleanup:
            yield

    notebook = str(Path(__file__).with_name("app.py"))
    builder = marimo.create_asgi_app(quiet=True, token=token).with_app(
        path="", root=notebook, middleware=[closing]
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
