import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import cv2
import numpy as np
import onnx
import pytest
from support import COLLINS, HOPPER, SHARED, covered, face_in, headshot, needs_data, pixels, run

from sameface import Verifier, geometry
from sameface.embedder import Embedder
from sameface.errors import ModelError, SettingError
from sameface.files import sha256
from sameface.models import runtime
from sameface.models.cards import BUILTIN, builtin_models, load_model
from sameface.models.detectors import OnnxDetector
from sameface.models.graph import load_graph
from sameface.models.on_cpu import OpenVinoNetwork
from sameface.models.on_gpu import OnnxRuntimeNetwork
from sameface.models.recognizer import OnnxRecognizer, probe_crops
from sameface.models.store import checked


def weights_of(name):
    model = load_model(name)
    return checked(model, model.card.weights)


def card_folder(folder, source, **changes):
    folder.mkdir(exist_ok=True)
    card = json.loads((BUILTIN / source / "card.json").read_text()) | {"calibration": None, "thresholds": {}} | changes
    (folder / "card.json").write_text(json.dumps(card))
    return folder


def test_yunet_agrees_with_opencv():
    canvas = headshot(COLLINS, 192)
    expected = cv2.FaceDetectorYN.create(str(weights_of("yunet")), "", (192, 192), 0.5).detect(
        canvas[..., ::-1].copy()
    )[1][0]
    boxes, landmarks, scores = OnnxDetector(load_model("yunet"))(canvas, 0.5)
    assert scores == pytest.approx([expected[14]], abs=1e-3)
    assert np.allclose(boxes[0], [*expected[:2], *(expected[:2] + expected[2:4])], atol=2.5)
    assert np.allclose(landmarks[0].ravel(), expected[4:14], atol=2.5)


@pytest.mark.parametrize("precision", ["f32", "best"])
def test_sface_agrees_with_opencv(tmp_path, monkeypatch, precision):
    monkeypatch.setenv("SAMEFACE_PRECISION", precision)
    (tmp_path / "sface.onnx").write_bytes(load_graph(weights_of("sface"), (1, 3, 112, 112)).SerializeToString())
    peer, ours = cv2.FaceRecognizerSF.create(str(tmp_path / "sface.onnx"), ""), OnnxRecognizer(load_model("sface"))
    for crop in probe_crops():
        expected = peer.feature(crop[..., ::-1].copy())[0]
        assert ours(crop) @ expected / np.linalg.norm(expected) > (0.99999 if precision == "f32" else 0.999)


@pytest.mark.parametrize(("name", "side"), [("yunet", 192), ("sface", 112), ("aligner", 80)])
def test_both_runtimes_agree(name, side):
    model, shape = load_model(name), (1, 3, side, side)
    batch = runtime.to_input(headshot(HOPPER, side), model.card.preprocessing)
    other = OnnxRuntimeNetwork(weights_of(name), shape, "CPUExecutionProvider", {})
    for ours, theirs in zip(
        runtime.load_network(model, model.card.weights, shape, "cpu")(batch), other(batch), strict=True
    ):
        assert np.allclose(ours, theirs, atol=2e-3)


def test_a_damaged_compiled_model_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMEFACE_CACHE", str(tmp_path))
    expected = run("verify", COLLINS, HOPPER, "--json").stdout
    for blob in (blobs := list(tmp_path.glob("compiled/*.blob"))):
        data = bytearray(blob.read_bytes())
        data[len(data) // 2 : len(data) // 2 + 4000] = bytes(4000)
        blob.write_bytes(data)
    assert blobs
    assert json.loads(expected)["match"] is False
    assert run("verify", COLLINS, HOPPER, "--json").stdout == expected


def test_a_loaded_recogniser_outlives_its_file(tmp_path):
    folder = card_folder(
        tmp_path / "model",
        "sface",
        weights={"file": "model.onnx", "sha256": sha256(weights_of("sface"))},
        calibration=None,
    )
    shutil.copy(weights_of("sface"), folder / "model.onnx")
    verifier = Verifier(folder)
    shutil.rmtree(folder)
    assert len({verifier.template(COLLINS).raw.tobytes() for _ in range(4)}) == 1


def test_shipped_files_match_their_cards():
    assert {"yunet", "sface", "aligner", "auraface", "buffalo_l", "buffalo_s"} <= {
        m.card.name for m in builtin_models()
    }
    assert weights_of("aligner").stat().st_size < 2_000_000
    assert Embedder.load("sface").calibration.lowest_fmr <= 1e-5


def test_weights_with_another_hash_are_refused(tmp_path):
    folder = card_folder(tmp_path / "model", "sface", weights={"file": "model.onnx", "sha256": "0" * 64})
    shutil.copy(weights_of("sface"), folder / "model.onnx")
    with pytest.raises(ModelError, match="SHA-256"):
        Verifier(folder)


def test_a_model_in_the_wrong_role_or_unknown_is_refused():
    with pytest.raises(ModelError, match="recognizer is needed"):
        Verifier("yunet")
    with pytest.raises(ModelError, match="auraface"):
        Verifier("arcface")


@pytest.fixture
def hub():
    """A stand-in for the hub on loopback, which serves whatever `hub.content` holds."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            server.headers += str(self.headers)
            self.send_response(200 if server.content else 403)
            self.send_header("ETag", f'"{hashlib.sha256(server.content).hexdigest()}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.content)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.headers, server.content = [], "", b""
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def with_hub(hub, folder):
    return os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "SAMEFACE_MODELS": str(folder),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_TELEMETRY": "0",
        "HF_TOKEN": "hf_private",
    }


def test_weights_are_downloaded_once_at_their_pinned_revision(hub, tmp_path):
    hub.content, weights = weights_of("yunet").read_bytes(), load_model("yunet").card.weights
    assert run("models", "download", "yunet", env=with_hub(hub, tmp_path)).returncode == 0
    assert set(hub.paths) == {f"/opencv/face_detection_yunet/resolve/{weights.hub.revision}/{weights.file}"}
    assert not any(private in hub.headers for private in ("hf_private", "torch", "agent/"))
    hub.paths.clear()
    assert "Face 1" in run("detect", COLLINS, env=with_hub(hub, tmp_path)).stdout
    assert hub.paths == []


@pytest.mark.parametrize("content", [b"", b"tampered"])
def test_a_failed_download_names_files_hashes_and_folder(hub, tmp_path, content):
    hub.content = content
    result = run("verify", COLLINS, HOPPER, env=with_hub(hub, tmp_path))
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 3
    for weights in (load_model(name).card.weights for name in ("yunet", "sface")):
        assert all(fact in result.stderr for fact in (weights.file, weights.sha256, str(tmp_path)))
    assert list(tmp_path.iterdir()) == []


def test_a_non_commercial_licence_is_shown_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMEFACE_CACHE", str(tmp_path))
    folder = card_folder(tmp_path / "model", "yunet", commercial_use=False, licence="Research only")
    assert ["Research only" in run("detect", COLLINS, "--detector", folder).stderr for _ in range(2)] == [True, False]


FIRST_USE = """
import signal, sys, threading, numpy as np
from sameface.models.cards import load_model
from sameface.models.runtime import load_network
model, gate = load_model("aligner"), threading.Barrier(8)
network = load_network(model, model.card.weights, (1, 3, 80, 80), "cpu")
signal.alarm(20)
sys.setswitchinterval(1e-6)
for _ in range(8):
    threading.Thread(target=lambda: (gate.wait(), network(np.zeros((1, 3, 80, 80), "f")))).start()
"""


def test_threads_that_are_first_to_use_the_runtime_do_not_deadlock():
    # Unguarded, about half of such processes hang.
    assert all(subprocess.run([sys.executable, "-c", FIRST_USE]).returncode == 0 for _ in range(6))


FORK = """
import os, signal, sys, sameface
verifier, photo = sameface.Verifier(), sys.argv[1]
sameface.Verifier()  # and one that is freed
expected = verifier.template(photo).raw.tolist(), len(verifier.detect(photo))
if os.fork() == 0:
    signal.alarm(30)
    sys.exit((verifier.template(photo).raw.tolist(), len(verifier.detect(photo))) != expected)
sys.exit(os.wait()[1] != 0)
"""


def test_a_forked_process_uses_the_parents_verifier_and_exits():
    assert subprocess.run([sys.executable, "-c", FORK, COLLINS]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("float", "y = NonZero(x)", "depends on the picture"),
        ("uint8", "y = Cast<to = 7>(x)", "float32 or float16"),
        ("float", "y = Unheard(x)", "does not run"),
    ],
)
def test_a_network_that_would_be_misread_is_refused(tmp_path, kind, body, cause):
    text = f'<ir_version: 8, opset_import: ["": 17]> g ({kind}[1, 3, 8, 8] x) => (int64[A, B] y) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "model.onnx")
    with pytest.raises(ModelError, match=cause):
        OpenVinoNetwork(path, sha256(path), (1, 3, 8, 8), "f32")
    if "Unheard" in body:
        with pytest.raises(ModelError, match=cause):
            OnnxRuntimeNetwork(path, (1, 3, 8, 8), "CPUExecutionProvider", {})


SPY = """
import os, sys
seen = []
sys.addaudithook(lambda event, details: event.startswith(("socket.", "urllib.")) and seen.append(event))
before = dict(os.environ)
import sameface
from sameface.models import on_gpu
assert sameface.Verifier().verify(sys.argv[1], sys.argv[1]).match
on_gpu._onnxruntime()
assert not seen, seen
assert not {"openvino_telemetry", "torch", "huggingface_hub"} & set(sys.modules)
assert not {"CI", "ORT_DISABLE_TELEMETRY"} & set(os.environ)
"""


def test_nothing_is_reported_or_written_to_the_home_folder(tmp_path):
    isolate = next(
        (
            c
            for c in (["unshare", "-n"], ["unshare", "-rn"])
            if shutil.which(c[0]) and not subprocess.run([*c, "true"]).returncode
        ),
        None,
    )
    if isolate is None:
        pytest.skip("no network namespace is available, and a failure would send a report")
    environment = {name: os.environ[name] for name in ("PATH", "SAMEFACE_MODELS", "SAMEFACE_CACHE")} | {
        "HOME": str(tmp_path)
    }
    result = subprocess.run(
        [*isolate, sys.executable, "-c", SPY, COLLINS], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.rglob("*")) == []


@pytest.mark.parametrize(("fusion", "shares"), [("feature", (0.36 / 0.52, 0.16 / 0.52)), ("score", (0.6, 0.4))])
def test_ensembles_weight_scores_as_the_paper_does(tmp_path, fusion, shares):
    swapped = card_folder(tmp_path / "bgr", "sface", preprocessing={"channels": "BGR"})
    scores = [Verifier(model).verify(COLLINS, covered(COLLINS)).score for model in ("sface", swapped)]
    verdict = Verifier(f"{fusion}:sface=0.6,{swapped}=0.4", threshold=0.4).verify(COLLINS, covered(COLLINS))
    assert verdict.score == pytest.approx(np.dot(shares, scores), abs=1e-5)
    assert abs(scores[0] - scores[1]) > 0.001


@pytest.mark.parametrize("spec", ["feature:sface=0", "score:sface=x", "score:sface,sface", "feature:sface=nan"])
def test_malformed_ensembles_are_refused(spec):
    with pytest.raises(SettingError):
        Verifier(spec)


def check_detector(folder):
    verifier = Verifier(detector=folder)
    assert verifier.verify(covered(HOPPER), np.rot90(pixels(HOPPER))).match is True
    found = OnnxDetector(load_model(folder))(np.pad(pixels(COLLINS), ((0, 128), (0, 128), (0, 0))), 0.5)
    assert geometry.overlap(found.boxes[:1], face_in(COLLINS).box[None]) > 0.7
    assert np.abs(found.landmarks[0] - face_in(COLLINS).landmarks).max() < 6


@needs_data
def test_scrfd_finds_what_yunet_finds(tmp_path):
    path = SHARED / "models" / "scrfd_500m_kps.onnx"
    check_detector(card_folder(tmp_path, "scrfd_500m", weights={"file": str(path.resolve()), "sha256": sha256(path)}))


@needs_data
def test_published_retinaface_exports_and_finds_what_yunet_finds(tmp_path):
    pytest.importorskip("torch")
    result = run("export", SHARED / "models" / "retinaface_mobilenet0.25.pth", "--out", tmp_path, "--channels", "RGB")
    assert result.returncode == 0, result.stderr
    check_detector(tmp_path)
