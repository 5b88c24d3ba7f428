"""Training examples for the aligner: a labelled face, covered, badly framed and badly photographed."""

import dataclasses
from typing import cast

import cv2
import numpy as np

from sameface import geometry
from sameface.models.aligner import MIRROR, ROUGH_TEMPLATE, SIDE, ZOOM
from sameface.occlusion import cover
from sameface.occlusion.pose import fit_pose
from sameface.occlusion.turning import turn_head
from sameface.train import augment, teacher
from sameface.train.teacher import LabelledFace, jitter
from sameface.types import Covering, Floats, Pixels

CLUTTER = -1  # in place of a face's index
_MIDDLE = complex(SIDE, SIDE) / 2
# The teacher only guesses at what a real covering hides.
_TRUST = {Covering.NONE: 1.0, Covering.SUNGLASSES: 0.5, Covering.MASK: 0.03, Covering.BOTH: 0.0}


class AlignerExamples:
    def __init__(self, faces: list[LabelledFace], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._real_masks = [face for face in faces if face.covering == Covering.MASK]
        # Turning a head shows its side, which a tight crop does not have.
        whole = [
            face
            for face in faces
            if face.covering == Covering.NONE and face.pixels[50:150, 45:147].any(2).mean() > 0.97
        ]
        turned = [_turned(face, whole[rng.integers(len(whole))], rng) for face in whole * 2]
        self.faces = faces + turned
        self.clutter: list[Pixels] = []
        # Many photos of one person teach less than one photo each of many; real profiles and masks are scarce.
        _, person, photos = np.unique([face.person for face in faces], return_inverse=True, return_counts=True)
        yaws = np.abs([fit_pose(face.landmarks).yaw for face in faces])
        weights = photos[person] ** -0.25 * np.where(yaws > 0.8, 3, 1)
        weights *= [{Covering.MASK: 3, Covering.SUNGLASSES: 2}.get(face.covering, 1) for face in faces]
        weights = np.concatenate([weights, np.full(len(turned), 0.27 * weights.sum() / max(len(turned), 1))])
        self.weights = weights / weights.sum()

    def make(self, index: int, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        """A rough crop, and its 14 targets followed by the trust in its landmarks."""
        if index == CLUTTER:
            return self._not_a_face(rng), np.zeros(15, np.float32)
        face = self.faces[index]
        upright = rng.random() > 0.1
        matrix = geometry.compose(_framing(rng, upright), geometry.fit_similarity(face.landmarks, ROUGH_TEMPLATE))
        if mirror := rng.random() < 0.5:
            matrix = geometry.compose(MIRROR, matrix)
        pixels = cast(Pixels, cv2.warpAffine(face.pixels, matrix, (SIDE, SIDE)))
        landmarks = geometry.transform(face.landmarks[geometry.MIRRORED] if mirror else face.landmarks, matrix)
        frame = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if rng.random() < 0.25:
            frame = frame * augment.tight_frame(landmarks, SIDE, rng)
        pixels, mouth, eyes = self._dress(pixels, landmarks, face.covering, rng)
        pixels, sigma = augment.soften(pixels, rng) if rng.random() < 0.35 else (pixels, 0.0)
        pixels = augment.relight(pixels, rng)
        blur = np.hypot(max(0.55 * face.zoom, 0.8), sigma / geometry.scale_of(matrix))
        trust = _TRUST[face.covering] * upright * min(1, 2 * ZOOM / max(sigma, 0.1))
        targets = np.array([*landmarks.ravel(), mouth, eyes, upright, np.log(blur), trust], np.float32)
        return cast(Pixels, cv2.copyTo(pixels, frame)), targets

    def _not_a_face(self, rng: np.random.Generator) -> Pixels:
        matrix = geometry.compose(_framing(rng, True), geometry.fit_similarity(teacher.CENTRED, ROUGH_TEMPLATE))
        pixels = augment.relight(geometry.warp(self.clutter[rng.integers(len(self.clutter))], matrix, SIDE), rng)
        return (
            cast(Pixels, cv2.copyTo(pixels, augment.tight_frame(ROUGH_TEMPLATE, SIDE, rng)))
            if rng.random() < 0.3
            else pixels
        )

    def _dress(
        self, pixels: Pixels, landmarks: Floats, worn: Covering, rng: np.random.Generator
    ) -> tuple[Pixels, bool, bool]:
        mouth = worn != Covering.MASK and rng.random() < (0.52 if worn == Covering.NONE else 0.2)
        eyes = worn != Covering.SUNGLASSES and rng.random() < (0.1 if mouth else 0.18)
        # A covering that sat exactly on the landmarks would give them away.
        loose = geometry.transform(landmarks, jitter(rng, complex(*landmarks[2]), 0.04, 0.05, 0.9))
        loose += rng.normal(0, 0.6, (5, 2))
        flat = mouth and rng.random() < 0.2
        if flat:
            pixels = augment.patch_lower_face(pixels, loose, self._fabric(loose, rng), rng)
        kinds = ["scarf" if rng.random() < 0.1 else "mask"] * (mouth and not flat)
        kinds += ["sunglasses"] * eyes + ["cap"] * (rng.random() < 0.1)
        if kinds:
            pixels = cover(pixels, loose, "+".join(kinds), rng)
        return pixels, mouth or worn == Covering.MASK, eyes or worn == Covering.SUNGLASSES

    def _fabric(self, landmarks: Floats, rng: np.random.Generator) -> Pixels:
        if not self._real_masks or rng.random() < 0.4:
            colours = rng.integers(0, 256, 3) + rng.normal(0, rng.choice([0, 15]), (4, 4, 1))
            return geometry.resize(colours.clip(0, 255).astype(np.uint8), SIDE, SIDE)
        donor = self._real_masks[rng.integers(len(self._real_masks))]
        lower = donor.landmarks * 0.8 + 0.2 * donor.landmarks[3:].mean(axis=0)
        fabric = cv2.warpAffine(donor.pixels, geometry.fit_similarity(lower, landmarks), (SIDE, SIDE))
        return np.ascontiguousarray((255 - fabric if rng.random() < 0.3 else fabric)[..., rng.permutation(3)], np.uint8)


def _framing(rng: np.random.Generator, upright: bool) -> Floats:
    """A detector's error: small or large; or, when not upright, a turned photo or no face at all."""
    if not upright and rng.random() < 0.35:
        zoom = rng.uniform(1.6, 4) * np.exp(2j * np.pi * rng.random())
        beside = _MIDDLE + rng.uniform(26, 42) * np.exp(2j * np.pi * rng.random())
        return geometry.similarity(zoom, _MIDDLE - zoom * beside)
    error = rng.choice([0.25, 0.7, 1.6], p=[0.45, 0.33, 0.22])
    matrix = jitter(rng, _MIDDLE, 0.15 * error, 0.12 * error, 4 * error)
    if rng.random() < 0.3:
        squash = np.exp(rng.normal(0.03, 0.1))
        matrix = geometry.compose(matrix, np.array([[squash, 0, SIDE / 2 * (1 - squash)], [0, 1, 0]]))
    if not upright:
        turn = 1j ** rng.choice([1, 2, 2, 3]) * np.exp(1j * rng.normal(0, 0.2))
        matrix = geometry.compose(geometry.similarity(turn, _MIDDLE * (1 - turn)), matrix)
    return matrix


def _turned(face: LabelledFace, other: LabelledFace, rng: np.random.Generator) -> LabelledFace:
    left, top = rng.choice([25, 125]), rng.integers(20, 110)
    background = geometry.resize(other.pixels[top : top + 40, left : left + 40], teacher.SIDE, teacher.SIDE)
    yaw = max(rng.uniform(0.8, 1.5), abs(fit_pose(face.landmarks).yaw))
    pixels, landmarks = turn_head(face.pixels, face.landmarks, yaw, background)
    return dataclasses.replace(face, pixels=pixels, landmarks=landmarks)
