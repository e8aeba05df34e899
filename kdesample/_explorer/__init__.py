"""The explorer: a marimo app that shows scores and races samplers, and the server behind it."""

import contextlib
import importlib.util
import os
import secrets
import socket
import threading
import webbrowser
from pathlib import Path

from kdesample._explorer import tables
from kdesample._types import Array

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
    import marimo
    import uvicorn

    if columns is not None:
        tables.offer(name or "Your table", columns)
    with _listen(port) as listener, contextlib.suppress(KeyboardInterrupt):
        # Any page in the user's browser can reach loopback, so the data is behind a token as well.
        token = secrets.token_urlsafe(16)
        builder = marimo.create_asgi_app(quiet=True, token=token)
        app = builder.with_app(path="", root=str(Path(__file__).with_name("app.py"))).build()
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        # marimo's threads are daemons if this one is. Otherwise they would hold up Ctrl-C for minutes.
        serving = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        serving.start()
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?access_token={token}"
        print(f"The explorer is at {address}\nPress Ctrl-C to stop it.", flush=True)
        if browser:
            webbrowser.open(address)
        while serving.is_alive():
            serving.join(1)  # Windows sees Ctrl-C only between waits
        return 1
    return 0


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port <= 65535:
        raise ValueError(f"port must be between 0 and 65535, not {port}")
    try:
        return socket.create_server((_LOOPBACK, port or 0))
    except OSError as error:
        raise OSError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); choose another"
        ) from None
