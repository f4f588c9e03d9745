"""The app factory."""

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from evalserve_api import openapi, pages, problems
from evalserve_api.grants import Grants
from evalserve_api.middleware.compression import Compression
from evalserve_api.middleware.head import HeadAsGet
from evalserve_api.middleware.keys import DOCS_ASSETS, Keys
from evalserve_api.middleware.observer import Observer
from evalserve_api.middleware.other_sites import OtherSites
from evalserve_api.middleware.pace import Pace
from evalserve_api.middleware.proxies import Proxies
from evalserve_api.routes import catalogue, datasets, history, new_runs, plots, probes, reports, runs
from evalserve_api.sessions import SessionCookie
from evalserve_service.evaluation.provenance import VERSIONS
from evalserve_service.service import Service

_DESCRIPTION = """
Metrics, curves, intervals and cross-validation for classifiers, regressions, rankers and more.

A POST that creates a run returns 201 if the run has ended, and 202 if not. Send `Prefer: wait=60` to wait for the run.
"""


def create_app(service: Service) -> FastAPI:
    settings = service.settings
    app = FastAPIOffline(
        title="evalserve",
        version=VERSIONS["evalserve"],
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.grants = service, Grants(settings)
    problems.install(app)
    pages.explain_to_browsers(app)
    openapi.complete(app, settings.has_keys)

    for resource in (new_runs, runs, history, plots, reports, datasets, catalogue):
        app.include_router(resource.router, responses=problems.problems(401, 403, 422, 503))
    app.include_router(probes.router)
    app.include_router(pages.router)

    # The one added last sees a request first.
    app.add_middleware(Compression)
    app.add_middleware(Keys, grants=app.state.grants)
    if settings.has_keys:
        app.add_middleware(SessionCookie, service=service)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_private_network=True,
            allow_headers=["*"],
            expose_headers=["Location", "ETag", "Retry-After", "Content-Disposition", "X-Request-ID"],
        )
    app.add_middleware(OtherSites, settings=settings)
    app.add_middleware(Pace, max_large_requests=settings.max_large_requests)
    app.add_middleware(Observer)
    app.add_middleware(Proxies, settings=settings)
    app.add_middleware(HeadAsGet)
    return app
