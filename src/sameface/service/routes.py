"""The API. Each route parses, calls the verifier or gallery on a worker thread, and answers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, File, Form, HTTPException, Query, UploadFile
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from sameface.errors import PhotoError, SettingError
from sameface.finder import aligned_crop
from sameface.gallery import Gallery
from sameface.gallery.names import MAX_NAME
from sameface.images import Photo, data_url, encode_jpeg
from sameface.service import schemas
from sameface.service.metrics import Metrics
from sameface.types import Template, Verdict
from sameface.verifier import MAX_FMR, Verifier

MAX_PHOTOS = 20
Result = TypeVar("Result")
Upload = Annotated[UploadFile, File(description="A photo.")]
Rate = Annotated[float | None, Form(gt=0, le=MAX_FMR, description="The false-match rate to hold.")]
Name = Annotated[str, Form(min_length=1, max_length=MAX_NAME)]
Crops = Annotated[bool, Form(description="Return each face's aligned crop.")]


@dataclass(frozen=True)
class Engine:
    verifier: Verifier
    optional_gallery: Gallery | None
    workers: Executor
    metrics: Metrics

    @property
    def gallery(self) -> Gallery:
        if self.optional_gallery is None:
            raise HTTPException(404, "The service has no gallery. Start it with --gallery.")
        return self.optional_gallery

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self.workers, work)

    def examine(self, upload: UploadFile, crops: bool = False) -> tuple[Template | PhotoError, str | None]:
        try:
            photo = Photo(upload.file.read())
        except PhotoError as error:
            return type(error)(str(error)), None
        template = self.verifier.try_template(photo)
        if crops and isinstance(template, Template):
            return template, data_url(encode_jpeg(aligned_crop(photo, template.face)), "image/jpeg")
        return template, None

    async def decide(
        self, uploads: list[UploadFile], crops: bool, judge: Callable[..., Verdict], *, stored: bool
    ) -> Any:
        """`judge` takes one template for each upload."""
        seen = await asyncio.gather(*(self.run(partial(self.examine, upload, crops)) for upload in uploads))
        templates = [template for template, _ in seen]
        # Waiting for a database must not occupy the threads that do inference.
        verdict = await asyncio.to_thread(judge, *templates) if stored else judge(*templates)
        self.metrics.count(verdict)
        answer = verdict.to_dict()
        for face, (_, crop) in zip(answer["faces"], seen, strict=True):
            if face:
                face["crop"] = crop
        return answer


def photo_routes(engine: Engine) -> APIRouter:
    router, verifier = APIRouter(), engine.verifier

    @router.post("/verify", response_model=schemas.VerdictOut)
    async def verify(a: Upload, b: Upload, fmr: Rate = None, crops: Crops = False) -> Any:
        """Whether two photos show the same person. An unusable photo gives no decision, with the reason."""
        return await engine.decide([a, b], crops, lambda *both: verifier.compare(*both, fmr=fmr), stored=False)

    @router.post("/embed", response_model=schemas.EmbeddingOut)
    async def embed(photo: Upload) -> Any:
        """One face's embedding. The dot product of two is their score."""
        found = await engine.run(lambda: verifier.try_template(photo.file.read()))
        if not isinstance(found, Template):
            raise HTTPException(422, str(found))
        face, model = found.face.to_dict(), verifier.embedder.name
        return {"embedding": found.embedding.tolist(), "face": face, "flaw": found.flaw, "model": model}

    @router.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> bytes:
        """In Prometheus's text format."""
        return generate_latest(engine.metrics.registry)

    return router


def gallery_routes(engine: Engine) -> APIRouter:
    router = APIRouter()

    @router.post("/enroll", response_model=schemas.EnrolmentOut)
    async def enroll(
        name: Name, photos: Annotated[list[UploadFile], File()], force: Annotated[bool, Form()] = False
    ) -> Any:
        """Add photos to a person. If one is refused, nothing is stored."""
        gallery = engine.gallery
        if len(photos) > MAX_PHOTOS:
            raise SettingError(f"Send at most {MAX_PHOTOS} photos at once.")
        templates = await engine.run(lambda: [engine.examine(photo)[0] for photo in photos])
        return await asyncio.to_thread(gallery.enroll, name, templates, force=force)

    @router.post("/verify-as", response_model=schemas.VerdictOut)
    async def verify_as(name: Name, photo: Upload, fmr: Rate = None, crops: Crops = False) -> Any:
        """Whether a photo shows the person enrolled under this name."""
        gallery = engine.gallery
        return await engine.decide([photo], crops, lambda probe: gallery.verify(probe, name, fmr=fmr), stored=True)

    @router.post("/identify", response_model=schemas.IdentificationOut)
    async def identify(photo: Upload, fmr: Rate = None, crops: Crops = False) -> Any:
        """Which enrolled person a photo shows. The name is null for a stranger."""
        gallery = engine.gallery
        return await engine.decide([photo], crops, lambda probe: gallery.identify(probe, fmr=fmr), stored=True)

    @router.get("/people")
    def people() -> dict[str, int]:
        """Each name with its number of templates."""
        return engine.gallery.people()

    @router.delete("/people", response_model=schemas.ForgottenOut)
    def forget(name: Annotated[str, Query(min_length=1, max_length=MAX_NAME)]) -> Any:
        """Erase a person."""
        return {"erased": engine.gallery.forget(name)}

    return router
