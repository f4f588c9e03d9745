"""Pages for people, rendered on the server. Each module that is imported here adds its own to the router."""

from evalserve_api.pages import comparison, dataset, history, home, run, sign_in, static
from evalserve_api.pages.rendering import explain_to_browsers, router

__all__ = ["comparison", "dataset", "explain_to_browsers", "history", "home", "router", "run", "sign_in", "static"]
