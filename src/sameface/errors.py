"""One exception base, and one subclass for each remedy."""

from typing import Self


class SamefaceError(Exception):
    """A failure whose message names the cause and the way out."""


class PhotoError(SamefaceError):
    """This photo cannot be used: take or send another."""


class ImageError(PhotoError):
    """The input is not a picture that can be decoded within the limits."""


class FaceError(PhotoError):
    """The picture has no face, several faces, or one too poor for a safe decision."""


class DataError(SamefaceError):
    """A list, label file, folder or archive is malformed: fix it at the place named."""

    @classmethod
    def at(cls, path: object, line: int, problem: str) -> Self:
        return cls(f"{path}, line {line}: {problem}")


class OutputError(SamefaceError, OSError):
    """A file cannot be written: free some space, or choose another place."""


class SettingError(SamefaceError, ValueError):
    """An option has a value that cannot be honoured: choose another."""


class ModelError(SamefaceError):
    """A model cannot be found, fetched, checked or run on the chosen device."""

    @classmethod
    def cannot_run(cls, path: object, shape: tuple[int, ...], error: Exception) -> Self:
        detail = str(error).strip().rpartition("\n")[2]
        return cls(f"{path} does not run on an input of shape {shape}: {detail}")


class ModelMismatchError(ModelError):
    """Templates from different recognisers met."""


class GalleryError(SamefaceError):
    """The gallery's storage failed."""


class UnknownPersonError(SamefaceError):
    """Nobody is enrolled under this name."""


class EnrolmentError(SamefaceError):
    """Some photos are unusable or do not show this person, so nothing was stored."""

    def __init__(self, name: str, refused: dict[int, str]) -> None:
        self.refused = refused  # position among the photos -> reason
        reasons = " ".join(f"Photo {position + 1}: {reason}" for position, reason in refused.items())
        super().__init__(f"Nothing was enrolled for {name!r}. {reasons}")


class MissingExtraError(SamefaceError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str, module: str | None) -> None:
        super().__init__(
            f"This needs the {extra!r} extra ({module} is not installed). "
            f"In the sameface checkout, run: pip install '.[{extra}]'"
        )
