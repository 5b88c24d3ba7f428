"""Jobs over many files. One bad file never stops the rest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sameface.errors import DataError, FaceError, PhotoError, SettingError
from sameface.files import replacing
from sameface.finder import FaceFinder
from sameface.folders import find_photos
from sameface.images import Photo, read_bytes, read_rgba, save_image
from sameface.occlusion import cover_in_place, seeded, split_kinds
from sameface.parallel import Progress, ordered_map, tracked
from sameface.verifier import Verifier


def embed_files(verifier: Verifier, paths: Sequence[str], out: Path, progress: Progress) -> dict[str, str]:
    """Write the `.npz` file, and return why each failed file failed."""
    # Opened first, so that an unwritable place fails before the work and not after it.
    with replacing(out, private=True) as scratch, scratch.open("wb") as file:
        batch = verifier.embed(tracked(paths, "Embedding", len(paths), progress))
        failures = {paths[index]: reason for index, reason in batch.failures.items()}
        np.savez(
            file,
            paths=np.array([paths[index] for index in batch.indices], str),
            embeddings=batch.embeddings,
            coverings=np.array([covering.value for covering in batch.coverings], str),
            flaws=np.array([flaw or "" for flaw in batch.flaws], str),
            failed_paths=np.array(list(failures), str),
            failed_reasons=np.array(list(failures.values()), str),
            model=verifier.embedder.name,
            model_id=verifier.embedder.id,
        )
    return failures


def cover_files(
    finder: FaceFinder, root: Path, out: Path, kind: str, seed: int, texture: Path | None, progress: Progress
) -> tuple[int, dict[str, str]]:
    """Copy the photos to `out` with every face covered. Returns their number, and why each failed one failed."""
    if "mask" not in split_kinds(kind) and texture:
        raise SettingError(f"--texture makes a mask, so --kind must include 'mask', unlike {kind!r}.")
    base = root if root.is_dir() else root.parent
    inside = out.resolve() != base.resolve() and out.resolve().is_relative_to(base.resolve()) and root.is_dir()
    paths = [path for path in find_photos([root]) if not (inside and path.resolve().is_relative_to(out.resolve()))]
    if not paths:
        raise DataError(f"No photos found in {root}.")
    if {(out / path.relative_to(base)).resolve() for path in paths} & {path.resolve() for path in paths}:
        raise SettingError("The copies would replace the photos. Give another --out.")
    picture = read_rgba(texture) if texture else None

    def attempt(path: Path) -> str | None:
        try:
            encoded = read_bytes(path)
            photo, rng = Photo(encoded), seeded(seed, encoded)
            if not (faces := finder.every(photo)):
                raise FaceError("No face was found.")
            pixels = photo.view()[0].copy()
            for face in reversed(faces):  # the nearest last
                cover_in_place(pixels, face.landmarks, kind, rng, picture)
            save_image(pixels, out / path.relative_to(base))
        except PhotoError as error:
            return str(error)
        return None

    outcomes = tracked(ordered_map(attempt, paths), "Covering", len(paths), progress)
    return len(paths), {str(path): reason for path, reason in zip(paths, outcomes, strict=True) if reason}
