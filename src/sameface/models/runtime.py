"""Running an ONNX network: OpenVINO on the CPU, ONNX Runtime on CUDA."""

import functools
import hashlib
import io
import os
import queue
import re
import sys
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import cv2

from sameface.errors import MissingExtraError, ModelError, SettingError
from sameface.files import cache_folder, replacing
from sameface.models.cards import Model, Preprocessing, Weights
from sameface.models.store import checked
from sameface.parallel import cpu_count
from sameface.types import Floats, Pixels

Shape = tuple[int, ...]
_loading = threading.RLock()


class Network(Protocol):
    """One input of one shape. Safe to call from many threads."""

    def __call__(self, batch: Floats) -> list[Floats]: ...


def to_input(pixels: Pixels, preprocessing: Preprocessing) -> Floats:
    swap = preprocessing.channels == "BGR"
    return cv2.dnn.blobFromImage(pixels, 1 / preprocessing.std, mean=preprocessing.mean, swapRB=swap)  # type: ignore[return-value]


def load_network(model: Model, weights: Weights, shape: Shape, device: str, *, bfloat16: bool = False) -> Network:
    """`bfloat16` allows that precision where the processor has it."""
    gpu = re.fullmatch(r"cuda(?::(\d+))?", device)
    if device != "cpu" and not gpu:
        raise SettingError(f"The device is 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    path = checked(model, weights)
    with _loading:
        try:
            if gpu:
                return OnnxRuntimeNetwork(path, shape, "CUDAExecutionProvider", {"device_id": gpu[1] or "0"})
            return OpenVinoNetwork(path, weights.sha256, shape, "bf16" if bfloat16 and has_bfloat16() else "f32")
        except RuntimeError as error:
            detail = str(error).strip().splitlines()[-1]
            raise ModelError(f"{path} does not run on an input of shape {shape}: {detail}") from error


def has_bfloat16() -> bool:
    forced = os.environ.get("SAMEFACE_PRECISION") == "f32"
    return not forced and "BF16" in _openvino().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@functools.cache
def _openvino() -> Any:
    # Importing openvino loads its converter, which reports usage and writes ~/intel. We never convert.
    converter = "openvino.tools.ovc"
    with _loading:
        hidden = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
        try:
            import openvino
        finally:
            if hidden:
                del sys.modules[converter]
    return openvino.Core()


class OpenVinoNetwork:
    """Each call runs on one core, so that decoding on one thread overlaps inference on another."""

    def __init__(self, path: Path, digest: str, shape: Shape, precision: str) -> None:
        core = _openvino()
        config = {
            "INFERENCE_PRECISION_HINT": precision,
            "NUM_STREAMS": cpu_count(),
            "INFERENCE_NUM_THREADS": cpu_count(),
            "ENABLE_CPU_PINNING": False,
        }
        machine = core.get_versions("CPU")["CPU"].build_number, core.get_property("CPU", "FULL_DEVICE_NAME")
        key = hashlib.sha256(repr((digest, shape, config, machine)).encode()).hexdigest()[:32]
        cached = cache_folder("compiled") / f"{key}.blob"
        try:
            self._compiled = core.import_model(_unsealed(cached), "CPU", config)
        except (OSError, RuntimeError):
            from sameface.models.graph import load_graph

            self._compiled = core.compile_model(
                core.read_model(load_graph(path, shape).SerializeToString()), "CPU", config
            )
            with suppress(OSError), replacing(cached) as scratch:  # A read-only home only costs start-up time.
                blob = self._compiled.export_model().getvalue()
                scratch.write_bytes(zlib.crc32(blob).to_bytes(4) + blob)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def __call__(self, batch: Floats) -> list[Floats]:
        try:
            request, source, outputs = self._idle.get_nowait()
        except queue.Empty:
            request = self._compiled.create_infer_request()
            source, outputs = request.get_input_tensor(0).data, [tensor.data for tensor in request.output_tensors]
        source[...] = batch
        request.infer(share_outputs=True)
        results = [output.copy() for output in outputs]
        self._idle.put((request, source, outputs))
        return results


def _unsealed(path: Path) -> io.BytesIO:
    """A compiled model, checked first: OpenVINO would run damaged weights without complaint."""
    with path.open("rb", buffering=0) as file:
        checksum, blob = file.read(4), file.readall()
    if zlib.crc32(blob).to_bytes(4) != checksum:
        raise OSError(f"{path} is damaged")
    return io.BytesIO(blob)


class OnnxRuntimeNetwork:
    def __init__(self, path: Path, shape: Shape, provider: str, options: dict[str, str]) -> None:
        from sameface.models.graph import load_graph

        onnxruntime = _onnxruntime()
        missing = ModelError(f"No usable GPU: ONNX Runtime cannot start {provider}. Check the driver, or use the CPU.")
        if provider not in onnxruntime.get_available_providers():
            raise missing
        model = load_graph(path, shape)
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), providers=[(provider, options)], enable_fallback=0
        )
        if provider not in self._session.get_providers():
            raise missing
        self._input = model.graph.input[0].name

    def __call__(self, batch: Floats) -> list[Floats]:
        return list(self._session.run(None, {self._input: batch}))


def _onnxruntime() -> Any:
    # The switch is read as the library loads. Restoring it leaves the user's child processes as they were.
    switch = "ORT_DISABLE_TELEMETRY"
    before = os.environ.get(switch)
    os.environ[switch] = "1"
    try:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
    except ModuleNotFoundError as error:
        raise MissingExtraError("cuda", error.name) from error
    finally:
        if before is None:
            del os.environ[switch]
        else:
            os.environ[switch] = before
    return onnxruntime
