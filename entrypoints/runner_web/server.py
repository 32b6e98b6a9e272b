"""Listens, prints the URL, and serves until it is told to stop."""

import ipaddress
import os
import secrets
import signal
import socket
from urllib.parse import quote

import uvicorn

from runner import Jobs
from runner_web.app import application
from runner_web.guard import Guard


def serve(jobs: Jobs, host: str, port: int, token: str | None) -> None:
    """Returns on SIGINT or SIGTERM. Port 0 picks a free port, and no token a random one."""
    secret = os.fsencode(token or secrets.token_urlsafe(24))
    with _listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        address, names = ipaddress.ip_address(bound), {"localhost", host.lower()}
        if not address.is_loopback:
            names |= {socket.gethostname().lower(), socket.getfqdn().lower()}
        config = uvicorn.Config(
            Guard(application(jobs), secret, names),
            access_log=False,  # it would hold the token
            log_config=None,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        # Once it has stopped, uvicorn raises the signal again for whatever handler it found.
        before = {each: signal.signal(each, server.handle_exit) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            shown = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
            print(f"http://{shown}:{port}/?token={quote(secret, safe='')}", flush=True)
            server.run([listener])
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise ValueError(f"the port must be from 0 to 65535, not {port}")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0])  # IPv4 first
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise ValueError(f"cannot listen on {host!r}: there is no such host") from None
    except OSError as error:
        raise ValueError(f"cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}") from None
    # Connections inherit it. Without it, each body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
