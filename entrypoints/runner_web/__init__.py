"""The dashboard and /metrics."""

from runner_web.server import serve

__all__ = ["serve"]
