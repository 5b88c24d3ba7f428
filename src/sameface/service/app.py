"""Putting the service together, and running it."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from sameface import __version__, errors
from sameface.gallery import Gallery
from sameface.models.recognizer import probe_crops
from sameface.parallel import worker_count
from sameface.service import schemas
from sameface.service.guard import Guard, Limits
from sameface.service.metrics import Metrics, Timing
from sameface.service.routes import Engine, gallery_routes, photo_routes
from sameface.verifier import Verifier

_PAGE = Path(__file__).with_name("page")
_PAGE_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_STATUS = {
    errors.UnknownPersonError: 404,
    errors.ModelMismatchError: 409,
    errors.GalleryError: 503,
    errors.ModelError: 503,
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.ErrorOut} for status in (400, 401, 403, 404, 408, 409, 413, 422, 503)
}


def create_app(verifier: Verifier, gallery: Gallery | None = None, limits: Limits | None = None) -> FastAPI:
    """The app closes the gallery when it stops."""
    limits = limits or Limits()
    engine = Engine(verifier, gallery, ThreadPoolExecutor(worker_count()), Metrics())

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await engine.run(lambda: list(map(verifier.try_template, probe_crops())))  # Networks compile on first use.
        yield
        await asyncio.to_thread(engine.workers.shutdown)
        if gallery:
            gallery.close()

    app = FastAPI(
        title="sameface",
        version=__version__,
        lifespan=lifespan,
        max_body_size=limits.max_upload,
        responses=_REFUSALS,
        # The interactive pages load scripts from elsewhere, and traces could carry a request's contents away.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={errors.SamefaceError: _refused, RequestValidationError: _invalid},
    )
    # The guard checks the key. This only puts it in the description.
    keyed = [Depends(HTTPBearer(auto_error=False))] if limits.api_key else []
    for router in (photo_routes(engine), gallery_routes(engine)):
        app.include_router(router, dependencies=[*keyed, Depends(_refuse_unknown_fields)])

    @app.get("/health")
    async def health() -> schemas.HealthOut:
        calibration = verifier.embedder.calibration
        return schemas.HealthOut(
            status="ok",
            model=verifier.embedder.name,
            gallery=gallery is not None,
            needs_key=bool(limits.api_key),
            fmr=verifier.fmr,
            lowest_fmr=calibration.lowest_fmr if calibration else None,
        )

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_middleware(Guard, limits=limits)
    app.add_middleware(Timing, metrics=engine.metrics)
    return app


def run(app: FastAPI, host: str, port: int) -> None:
    """Serve until a signal, then finish the requests in progress."""
    # An access log would record the names in queries.
    try:
        uvicorn.run(app, host=host, port=port, access_log=False, server_header=False, proxy_headers=False, ws="none")
    except SystemExit as error:
        raise errors.SettingError(f"The service could not start on {host}, port {port}.") from error


async def _refuse_unknown_fields(request: Request) -> None:
    """A misplaced or misspelt `fmr` must not leave the caller with a looser rate than they believe."""
    if request.method != "POST":
        return
    if request.query_params:
        raise errors.SettingError("Send values as form fields, not in the URL.")
    form, known = await request.form(), request.scope["endpoint"].__annotations__.keys() - {"return"}
    for name in form:
        if name not in known:
            raise errors.SettingError(f"The form fields here are {', '.join(sorted(known))}, not {name[:40]!r}.")
        if name != "photos" and len(form.getlist(name)) > 1:
            raise errors.SettingError(f"Send {name!r} only once.")


async def _refused(request: Request, error: Exception) -> JSONResponse:
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 422)
    return JSONResponse({"detail": str(error)}, status)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    # The default answer would echo the input, which may be a photo.
    problems = (f"{'.'.join(map(str, problem['loc'][1:]))}: {problem['msg']}." for problem in error.errors())
    return JSONResponse({"detail": " ".join(problems)}, 422)
