"""Pages for people, rendered on the server. Each module that is imported here adds its own to the router."""

from evalserve_api.pages import dataset, history, home, run, sign_in, static
from evalserve_api.pages.rendering import router

__all__ = ["dataset", "history", "home", "router", "run", "sign_in", "static"]
