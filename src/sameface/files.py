"""Writing files whole, and the places where files are kept."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from sameface.errors import OutputError


def cache_folder(name: str) -> Path:
    root = os.environ.get("SAMEFACE_CACHE") or platformdirs.user_cache_path("sameface")
    return Path(root) / name


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path, *, private: bool = False, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    scratch = path.parent / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        # Following a link could destroy something else, and replacing it would leave its target out of date.
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise OSError("it is a link, a folder, a pipe or a device")
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(0o600 if private else 0o666)
        yield scratch
        if durable:
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
