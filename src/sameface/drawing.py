"""Marking faces on a photo."""

from collections.abc import Sequence

import cv2

from sameface.types import Face, Pixels

_GREEN, _WHITE = (16, 185, 129), (255, 255, 255)


def draw_faces(pixels: Pixels, faces: Sequence[Face]) -> Pixels:
    marked = pixels.copy()
    for face in faces:
        left, top, right, bottom = map(round, face.box.tolist())
        width = max(round(face.size / 80), 1)
        cv2.rectangle(marked, (left, top), (right, bottom), _GREEN, width)
        for x, y in face.landmarks.tolist():
            cv2.circle(marked, (round(x), round(y)), width + 1, _WHITE, -1, cv2.LINE_AA)
        origin = max(left, 0), max(top - 3 * width, 12 * width)
        cv2.putText(marked, face.covering.value, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * width, _GREEN, width)
    return marked
