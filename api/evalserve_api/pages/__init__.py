"""Pages for people, rendered on the server."""

from evalserve_api.pages.routes import router

__all__ = ["router"]
