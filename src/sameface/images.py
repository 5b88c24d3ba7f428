"""Decoding: any accepted source becomes RGB uint8, turned by its EXIF orientation."""

import base64
import io
import math
import os
import stat
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION

from sameface.errors import ImageError
from sameface.files import replacing
from sameface.folders import SUFFIXES
from sameface.types import Pixels

Source: TypeAlias = "str | os.PathLike[str] | bytes | Image.Image | Pixels | Photo"

MAX_PIXELS = 80_000_000
MAX_BYTES = 100_000_000
MIN_SIDE = 16
MAX_ASPECT = 20
# Pillow also knows formats that start other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
# A first decode keeps this many pixels on the long side, which is enough for nearly every face.
_WORKING_SIDE = 900
_ORIENTATION = 0x0112

pillow_heif.register_heif_opener()


class Photo:
    """A decoded picture. A large JPEG stays at reduced scale until `view` asks for more."""

    def __init__(self, source: Source) -> None:
        self._encoded, self._scale, self._lock = b"", 1.0, threading.Lock()
        if isinstance(source, str | os.PathLike):
            source = read_bytes(Path(source))
        if isinstance(source, bytes | bytearray | memoryview):
            self._encoded = bytes(source)
            self._pixels, self._scale, (self.width, self.height) = _decode(self._encoded, None)
            return
        if isinstance(source, Image.Image):
            _check_size(*source.size)
            with _decoding():
                self._pixels = _to_rgb(_upright(source)[0])
        elif isinstance(source, np.ndarray):
            self._pixels = _from_array(source)
        else:
            raise ImageError(f"Expected a path, bytes, a PIL image or an RGB array, got {type(source).__name__}.")
        self.height, self.width = self._pixels.shape[:2]

    @classmethod
    def of(cls, source: Source) -> "Photo":
        return source if isinstance(source, Photo) else cls(source)

    def view(self, scale: float = 1.0) -> tuple[Pixels, float]:
        """The pixels at `scale` of full size or more, and the scale that they have."""
        with self._lock:
            if self._scale < min(scale, 1.0):
                self._pixels, self._scale, _ = _decode(self._encoded, scale)
            return self._pixels, self._scale


def is_one_photo(value: object) -> bool:
    """As against a collection of them. Text, bytes and a picture's rows can be iterated too."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "USO" and (value.ndim == 2 or (value.ndim == 3 and value.shape[2] <= 4))
    return isinstance(value, str | bytes | bytearray | memoryview) or not (
        isinstance(value, Iterable) or hasattr(value, "__getitem__")
    )


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ImageError("This is a folder, or one that cannot be listed, not a photo.")
        _check_bytes(status.st_size)
        with path.open("rb") as file:
            return file.read(status.st_size or MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ImageError(f"The file cannot be read: {getattr(error, 'strerror', error)}.") from error


def encode_jpeg(pixels: Pixels, quality: int = 92) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def read_rgba(path: Path) -> Pixels:
    with naming(path), _opened(read_bytes(path)) as image:
        return np.asarray(image.convert("RGBA"))


def save_image(pixels: Pixels, path: Path) -> None:
    """In the format that the path's extension names."""
    if path.suffix.lower() not in SUFFIXES:
        raise ImageError(f"{path} cannot be written: give it an extension such as .jpg or .png.")
    with replacing(path, durable=False) as scratch:
        Image.fromarray(pixels).save(scratch, quality=95, compress_level=1)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """For a photo's error that is shown alone, and not beside the photo's name."""
    try:
        yield
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError("The file is not an image in a known format, or its header is damaged.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(f"The image is past the limit of {MAX_PIXELS:,} pixels.") from error
    except MemoryError as error:
        raise ImageError("There is not enough memory to decode the image.") from error
    except Exception as error:  # Pillow's plugins raise many types on damaged files.
        raise ImageError(f"The image is truncated or damaged ({str(error).strip()}).") from error


@contextmanager
def _opened(encoded: bytes) -> Iterator[Image.Image]:
    """The image with only its header read, and within the limits."""
    if not encoded:
        raise ImageError("The file is empty.")
    _check_bytes(len(encoded))
    with _decoding(), Image.open(io.BytesIO(encoded), formats=_FORMATS) as image:
        _check_size(*image.size)
        yield image


def _decode(encoded: bytes, scale: float | None) -> tuple[Pixels, float, tuple[int, int]]:
    """The pixels, their scale, and the upright picture's full width and height."""
    with _opened(encoded) as image:
        width, height = image.size
        scale = scale or _WORKING_SIDE / max(width, height)
        # For a HEIC, `draft` would load the embedded thumbnail, which can show something else.
        shrinks = scale <= 0.5 and image.format in ("JPEG", "MPO")
        drafted = shrinks and image.draft("RGB", (math.ceil(width * scale), math.ceil(height * scale)))
        upright, sideways = _upright(image)
        size = ((height, width) if sideways else (width, height)) if drafted else upright.size
        return _to_rgb(upright), drafted[1][2] / width if drafted else 1.0, size


def _upright(image: Image.Image) -> tuple[Image.Image, bool]:
    """The picture as its EXIF orientation shows it, and whether that swaps its sides."""
    image.load()
    try:
        orientation = image.getexif().get(_ORIENTATION, 1)
    except (SyntaxError, ValueError, struct.error):  # Viewers ignore a damaged EXIF block too.
        return image, False
    if orientation not in range(2, 9):
        return image, False
    # Pillow rewrites every other tag as it turns the picture, and fails on the damaged ones that cameras leave.
    bare = image.copy()
    bare.info = {key: value for key, value in image.info.items() if key == "transparency"}
    bare.getexif()[_ORIENTATION] = orientation
    return ImageOps.exif_transpose(bare), orientation > 4


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode == "F" or (image.mode == "I" and np.asarray(image).min() < 0):
        raise ImageError("The image holds floats or negative values, so its range is ambiguous. Save it with 8 bits.")
    tags = getattr(image, "tag_v2", {})
    if tags.get(PLANAR_CONFIGURATION) == 2 and image.mode.startswith("RGB") and max(tags[BITSPERSAMPLE]) > 8:
        raise ImageError("A TIFF with 16-bit colours in separate planes cannot be read. Save it interleaved.")
    if image.mode.startswith("I"):
        image = _from_deep_grey(image)
    if image.has_transparency_data:
        # Match what a viewer shows, not what hides under transparent pixels.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_deep_grey(image: Image.Image) -> Image.Image:
    """Pillow clips such pixels to 255 instead of scaling them. Sensors often fill only 10 or 12 of the bits."""
    deep = np.asarray(image)
    grey = (deep >> max(int(deep.max()).bit_length() - 8, 0)).astype(np.uint8)
    if getattr(image, "tag_v2", {}).get(PHOTOMETRIC_INTERPRETATION) == 0:  # zero is white
        grey = 255 - grey
    grey[deep == image.info.get("transparency", -1)] = 255
    return Image.fromarray(grey)


def _from_array(array: Pixels) -> Pixels:
    if array.dtype != np.uint8:
        raise ImageError(f"The array is {array.dtype}, whose range is ambiguous. Pass uint8 values from 0 to 255.")
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise ImageError(f"Expected an array of shape (height, width, 3), got {array.shape}.")
    _check_size(array.shape[1], array.shape[0])
    if array.shape[2:] == (3,):
        return np.ascontiguousarray(array)
    return _to_rgb(Image.fromarray(array.squeeze()))


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise ImageError(f"The file is past the limit of {MAX_BYTES:,} bytes.")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"The image is {width}x{height}, past the limit of {MAX_PIXELS:,} pixels.")
    if min(width, height) < max(MIN_SIDE, max(width, height) / MAX_ASPECT):
        raise ImageError(f"The image is {width}x{height}: a sliver too small or thin to show a face.")
