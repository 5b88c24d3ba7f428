"""Tell whether two photos show the same person, masked or not."""

import importlib

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sameface.errors import PhotoError, SamefaceError
    from sameface.gallery import Gallery
    from sameface.types import Covering, Face, Identification, Template, Verdict
    from sameface.verifier import EmbeddingBatch, Verifier

__all__ = [
    "Covering",
    "EmbeddingBatch",
    "Face",
    "Gallery",
    "Identification",
    "PhotoError",
    "SamefaceError",
    "Template",
    "Verdict",
    "Verifier",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `sameface --help` does not wait for NumPy and OpenCV.
    if name in __all__:
        for home in ("errors", "types", "verifier", "gallery"):
            if hasattr(module := importlib.import_module(f"sameface.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'sameface' has no attribute {name!r}")
