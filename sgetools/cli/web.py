"""`sgetools web`."""

from __future__ import annotations

import secrets
import socket
import sys
from importlib.util import find_spec
from typing import TextIO

import click

from sgetools.cli.main import exit_on_termination
from sgetools.errors import SgetoolsError
from sgetools.history.sources import Sources

_SHORTEST_TOKEN = 16


def require_web_extra() -> None:
    if not (find_spec("flask") and find_spec("waitress")):
        raise SgetoolsError("the web page needs Flask and waitress: pip install 'sgetools[web]'.")


@click.command("web")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The default is any free one.")
@click.option("--token-file", type=click.File(), help="Take the token from this file, so that it survives a restart.")
@click.option("--socket", "descriptor", type=int, hidden=True)
def command(port: int, token_file: TextIO | None, descriptor: int | None) -> None:
    """Serve the cluster's page on loopback, read-only, and print the address to open. It holds a secret token."""
    require_web_extra()
    import waitress

    from sgetools.web.app import create_app

    sources = Sources.from_environment()
    token = token_file.read(1000).strip() if token_file else secrets.token_urlsafe(24)
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.replace("-", "").replace("_", "").isalnum()):
        raise SgetoolsError(f"a token is at least {_SHORTEST_TOKEN} letters, digits, hyphens and underscores.")
    try:
        listener = socket.socket(fileno=descriptor) if descriptor else socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise SgetoolsError(f"cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    app = create_app(sources.cell, sources.home, token)
    exit_on_termination()
    sys.setswitchinterval(0.0005)  # So that a page does not queue behind a refresh each time that it touches a file.
    click.echo(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
    waitress.serve(app, sockets=[listener], threads=8, max_request_body_size=1 << 16, ident="sgetools")
