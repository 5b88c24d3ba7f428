"""The shapes of the answers, for the OpenAPI description."""

from pydantic import BaseModel, Field

from sameface.types import Covering


class FaceOut(BaseModel):
    box: list[float] = Field(description="Left, top, right and bottom, in pixels.")
    landmarks: list[list[float]]
    confidence: float
    covering: Covering
    crop: str | None = Field(None, description="The aligned crop as a data URL, when `crops` is true.")


class VerdictOut(BaseModel):
    match: bool | None = Field(description="Null when there is no decision. Admit only on true.")
    score: float | None
    threshold: float | None
    fmr: float | None
    reason: str | None
    model: str
    faces: list[FaceOut | None]


class IdentificationOut(VerdictOut):
    name: str | None


class EmbeddingOut(BaseModel):
    embedding: list[float]
    face: FaceOut
    flaw: str | None = Field(description="Why this face cannot carry a decision.")
    model: str


class EnrolmentOut(BaseModel):
    name: str
    added: int
    total: int


class ForgottenOut(BaseModel):
    erased: int


class HealthOut(BaseModel):
    status: str
    model: str
    gallery: bool
    needs_key: bool
    fmr: float | None
    lowest_fmr: float | None


class ErrorOut(BaseModel):
    detail: str
