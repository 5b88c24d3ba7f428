"""OpenCV and InsightFace, on our recogniser's weights."""

import contextlib
import io
import shutil

import cv2
import numpy as np
from common import TEMP

from sameface.models.cards import load_model
from sameface.models.graph import load_graph
from sameface.models.store import checked


def plain_weights(name, side):
    """The same weights in the float form that every peer can open."""
    model, path = load_model(name), TEMP / f"{name}.onnx"
    path.write_bytes(load_graph(checked(model, model.card.weights), (1, 3, side, side)).SerializeToString())
    return str(path)


class OpenCv:
    """FaceDetectorYN and FaceRecognizerSF as their sample uses them, with a score cut of 0.5."""

    def __init__(self, longest=None):
        model = load_model("yunet")
        self.detector = cv2.FaceDetectorYN.create(str(checked(model, model.card.weights)), "", (320, 320), 0.5)
        self.recognizer = cv2.FaceRecognizerSF.create(plain_weights("sface", 112), "")
        self.longest = longest

    def detect(self, bgr):
        scale = min(self.longest / max(bgr.shape), 1) if self.longest else 1
        small = cv2.resize(bgr, None, fx=scale, fy=scale) if scale < 1 else bgr
        self.detector.setInputSize(small.shape[1::-1])
        faces = self.detector.detect(small)[1]
        return [] if faces is None else faces / np.float32(scale)

    def embed(self, photo):
        """The most central face's unit embedding, or None."""
        bgr = photo if isinstance(photo, np.ndarray) else cv2.imread(str(photo))
        if not len(faces := self.detect(bgr)):
            return None
        face = min(faces, key=lambda face: np.abs(2 * face[:2] + face[2:4] - bgr.shape[1::-1]).sum())
        vector = self.recognizer.feature(self.recognizer.alignCrop(bgr, face))[0]
        return vector / np.linalg.norm(vector)


def insightface(scrfd, size):
    """FaceAnalysis with only a detector and the recogniser. With no size it keeps its default."""
    from insightface.app import FaceAnalysis

    folder = TEMP / "models" / "pack"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(scrfd, folder / "detector.onnx")
    shutil.copyfile(plain_weights("sface", 112), folder / "recognizer.onnx")
    with contextlib.redirect_stdout(io.StringIO()):
        app = FaceAnalysis("pack", root=str(TEMP), providers=["CPUExecutionProvider"])
        app.prepare(ctx_id=-1, **({"det_size": (size, size)} if size else {}))
    app.models["recognition"].input_mean, app.models["recognition"].input_std = 0.0, 1.0
    return lambda path: app.get(cv2.imread(str(path)), max_num=1) or None
