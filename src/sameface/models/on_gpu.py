"""ONNX networks on CUDA, through ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

import onnx

from sameface.errors import MissingExtraError, ModelError
from sameface.models.graph import load_graph
from sameface.types import Floats

CUDA = "CUDAExecutionProvider"


class OnnxRuntimeNetwork:
    def __init__(self, path: Path, shape: tuple[int, ...], provider: str, options: dict[str, str]) -> None:
        onnxruntime = _onnxruntime()
        missing = ModelError(f"No usable GPU: ONNX Runtime cannot start {provider}. Check the driver, or use the CPU.")
        if provider not in onnxruntime.get_available_providers():
            raise missing
        if provider == CUDA:
            onnxruntime.preload_dlls()  # CUDA and cuDNN as pip installs them are not on the loader's path.
        model, self._path = load_graph(path, shape), path
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), providers=[(provider, options)], enable_fallback=0
            )
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise ModelError.cannot_run(path, shape, error) from error
        if provider not in self._session.get_providers():
            raise missing
        source = model.graph.input[0]
        self._input, self._dtype = source.name, onnx.helper.tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type)

    def __call__(self, batch: Floats) -> list[Floats]:
        try:
            return list(self._session.run(None, {self._input: batch.astype(self._dtype, copy=False)}))
        except Exception as error:
            raise ModelError.cannot_run(self._path, batch.shape, error) from error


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
