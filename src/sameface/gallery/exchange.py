"""A gallery as a JSON Lines file: a header, then one template a line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np

from sameface.datasets.text import numbered_lines
from sameface.errors import DataError, ModelMismatchError, SettingError
from sameface.files import replacing
from sameface.gallery.names import checked_name
from sameface.gallery.store import Rows
from sameface.models.cards import Record
from sameface.types import COVERINGS, Covering, Floats

Line = TypeVar("Line", bound=Record)
Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]{1,1000}$")]


class _Header(Record, frozen=True):
    sameface_gallery: Literal[1]
    model_id: Text | None
    model_name: Text | None
    templates: int


class _Template(Record, frozen=True):
    name: str
    covering: Covering
    embedding: bytes  # little-endian float32, in base64


def export_rows(rows: Rows, path: Path) -> int:
    if path.is_file() and path.stat().st_size and not _is_export(path):
        raise SettingError(f"{path} exists and is not a gallery export. Export to another file.")
    state, count = rows.state(), len(rows.ids())
    with replacing(path, private=True) as scratch, scratch.open("wb") as file:
        file.write(msgspec.json.encode(_Header(1, state.model_id, state.model_name, count)) + b"\n")
        for page in rows.after(0, named=True):
            columns = zip(page.names, page.covering.tolist(), page.raw.astype("<f4"), strict=True)
            lines = [_Template(name, COVERINGS[code], raw.tobytes()) for name, code, raw in columns]
            file.write(msgspec.json.Encoder().encode_lines(lines))
    return count


def import_rows(rows: Rows, path: Path) -> int:
    """All or nothing. Templates that are already there are skipped, so a repeat changes nothing."""
    if path.is_file() and not _is_export(path):
        raise DataError(f"{path} is not a gallery export in UTF-8. Make one with `sameface gallery export`.")
    lines = numbered_lines(path)
    header = _decode(path, *next(lines, (1, "")), _Header)
    if header.templates and not header.model_id:
        raise DataError.at(path, 1, "the header names no recogniser.")
    if header.model_id:
        rows.bind(header.model_id, header.model_name or header.model_id)
        if (state := rows.state()).model_id != header.model_id:
            raise ModelMismatchError(
                f"{path} comes from {header.model_name} ({header.model_id}) but the gallery uses "
                f"{state.model_name} ({state.model_id}). Import it into a new gallery."
            )
    people = rows.people()
    width = next((entries.raw.shape[1] for name in people if (entries := rows.of(name))), None)
    read, added, pending = 0, 0, []
    for number, name, covering, raw in _templates(path, lines, width):
        read += 1
        if name not in people:
            pending.append((name, covering, raw))
        elif (known := rows.of(name)) and not (known.raw == raw).all(axis=1).any():
            raise DataError.at(path, number, f"{name!r} is already enrolled with other photos. Forget or rename one.")
        if len(pending) == 10_000:
            rows.add(pending)
            added, pending = added + len(pending), []
    if read != header.templates:
        raise DataError(f"{path} should hold {header.templates} templates but holds {read}. It may be cut short.")
    rows.add(pending)
    return added + len(pending)


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"sameface_gallery"' in file.read(4096)


def _templates(
    path: Path, lines: Iterator[tuple[int, str]], width: int | None
) -> Iterator[tuple[int, str, int, Floats]]:
    for number, line in lines:
        template = _decode(path, number, line, _Template)
        width = width or max(len(template.embedding) // 4, 1)
        if len(template.embedding) != 4 * width:
            raise DataError.at(path, number, f"expected an embedding of {width} values.")
        raw = np.frombuffer(template.embedding, "<f4")
        with np.errstate(all="ignore"):
            if not 0.99 < raw @ raw < 100:  # an ensemble's holds one unit vector for each member
                raise DataError.at(path, number, "the embedding is not a recogniser's output.")
        try:
            yield number, checked_name(template.name), template.covering.code, raw
        except SettingError as error:
            raise DataError.at(path, number, str(error)) from error


def _decode(path: Path, number: int, line: str, kind: type[Line]) -> Line:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DataError.at(path, number, f"not part of a gallery export: {error}.") from error
