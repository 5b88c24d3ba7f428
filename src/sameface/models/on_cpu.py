"""ONNX networks on the CPU, through OpenVINO."""

import ctypes
import functools
import hashlib
import io
import os
import queue
import sys
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sameface.errors import ModelError
from sameface.files import cache_folder, replacing
from sameface.parallel import cpu_count
from sameface.types import Floats

_loading = threading.RLock()
# Never emptied: OpenVINO would pass a freed model's threads to the next, which in a forked child waits for ever.
_loaded: dict[object, "_Requests"] = {}


def has_bfloat16() -> bool:
    forced = os.environ.get("SAMEFACE_PRECISION") == "f32"
    return not forced and "BF16" in _core(os.getpid()).get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class OpenVinoNetwork:
    """A call runs on one core unless told otherwise, so that decoding on one thread overlaps inference on another."""

    def __init__(
        self, path: Path, digest: str, shape: tuple[int, ...], precision: str, several_cores: bool = False
    ) -> None:
        self._path, self._key = path, (digest, shape, precision, several_cores)
        self._own()

    def __call__(self, batch: Floats) -> list[Floats]:
        return self._own()(batch)

    def _own(self) -> "_Requests":
        # OpenVINO's threads do not survive a fork, so each process needs its own copy.
        if (key := (os.getpid(), self._key)) not in _loaded:
            with _loading:
                if key not in _loaded:
                    requests = _Requests(_load(self._path, *self._key))
                    # OpenVINO's bindings can deadlock when two threads are the first to use them.
                    requests(np.zeros(1, np.float32))
                    _loaded[key] = requests
        return _loaded[key]


class _Requests:
    """A compiled model, with as many requests as have ever run at once."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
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


def _abandon_inherited() -> None:
    """Freeing the parent's models would wait for ever on its threads, so a forked child never frees them."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_loaded))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_inherited)


def _load(path: Path, digest: str, shape: tuple[int, ...], precision: str, several_cores: bool) -> Any:
    core = _core(os.getpid())
    config = {
        "INFERENCE_PRECISION_HINT": precision,
        "NUM_STREAMS": max(cpu_count() // 4, 1) if several_cores else cpu_count(),
        "INFERENCE_NUM_THREADS": cpu_count(),
        "ENABLE_CPU_PINNING": False,
    }
    machine = core.get_versions("CPU")["CPU"].build_number, core.get_property("CPU", "FULL_DEVICE_NAME")
    key = hashlib.sha256(repr((digest, shape, config, machine)).encode()).hexdigest()[:32]
    cached = cache_folder("compiled") / f"{key}.blob"
    with suppress(OSError, RuntimeError):
        return core.import_model(_unsealed(cached), "CPU", config)
    from sameface.models.graph import load_graph

    try:
        compiled = core.compile_model(core.read_model(load_graph(path, shape).SerializeToString()), "CPU", config)
    except RuntimeError as error:
        raise ModelError.cannot_run(path, shape, error) from error
    if any(output.partial_shape.is_dynamic for output in compiled.outputs):
        raise ModelError(f"The size of {path}'s output depends on the picture. Export it without post-processing.")
    with suppress(OSError), replacing(cached) as scratch:  # A read-only home only costs start-up time.
        blob = compiled.export_model().getvalue()
        scratch.write_bytes(zlib.crc32(blob).to_bytes(4) + blob)
    return compiled


def _unsealed(path: Path) -> io.BytesIO:
    """A compiled model, checked first: OpenVINO would run damaged weights without complaint."""
    with path.open("rb", buffering=0) as file:
        checksum, blob = file.read(4), file.readall()
    if zlib.crc32(blob).to_bytes(4) != checksum:
        raise OSError(f"{path} is damaged")
    return io.BytesIO(blob)


@functools.cache
def _core(process: int) -> Any:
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
