"""A photo as people really save it gives the clean file's verdict; a bad one names its cause."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import COLLINS, HOPPER, covered, encoded, face_in, pixels

from sameface.errors import ImageError
from sameface.folders import find_photos
from sameface.images import Photo

T = Image.Transpose
# What a camera stores so that each EXIF orientation shows upright.
STORED = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def oriented(image, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(image.transpose(STORED[orientation]) if orientation > 1 else image, format, exif=exif.tobytes())


def tight(array, margin):
    left, top, right, bottom = face_in(HOPPER).box
    x, y = margin * (right - left), margin * (bottom - top)
    return array[int(top - y) : int(bottom + y), int(left - x) : int(right + x)]


FORMS = {
    "sideways": lambda a: np.rot90(a, 1),
    "upside down": lambda a: np.rot90(a, 2),
    "other side": lambda a: np.rot90(a, 3),
    "tilted": lambda a: Image.fromarray(a).rotate(35, Image.Resampling.BICUBIC, expand=True),
    "tight": lambda a: tight(a, 0),
    "tight and upside down": lambda a: np.rot90(tight(a, 0.05), 2),
    "fills a large frame": lambda a: encoded(cv2.resize(tight(a, -0.04), (2400, 3000)), "JPEG"),
    "small in a large frame": lambda a: encoded(
        np.pad(a[::2, ::2], ((900, 1800), (3000, 700), (0, 0)), constant_values=90), "JPEG"
    ),
    "small and sideways": lambda a: np.rot90(
        np.pad(a[::2, ::2], ((300, 700), (1200, 300), (0, 0)), constant_values=90)
    ),
    "grey": lambda a: encoded(Image.fromarray(a).convert("L"), "JPEG"),
    "grey array": lambda a: a[..., 1],
    "grey with alpha": lambda a: encoded(Image.fromarray(a).convert("LA")),
    "alpha": lambda a: encoded(Image.fromarray(a).convert("RGBA")),
    "palette": lambda a: encoded(Image.fromarray(a).quantize(), "GIF"),
    "16-bit grey": lambda a: encoded(a[..., 1].astype("u2") * 257),
    "12 bits in 16": lambda a: encoded(a[..., 1].astype("u2") * 16, "TIFF"),
    "16-bit colour": lambda a: cv2.imencode(".png", a[..., ::-1].astype("u2") * 257)[1].tobytes(),
    "cmyk": lambda a: encoded(Image.fromarray(a).convert("CMYK"), "JPEG"),
    "progressive": lambda a: encoded(a, "JPEG", progressive=True),
    "heic": lambda a: encoded(a, "HEIF", enc_params={"preset": "ultrafast"}),
    "bmp": lambda a: encoded(a, "BMP"),
}


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_same_verdict_in_every_form(verifier, form, masked):
    probe = verifier.template(FORMS[form](covered(HOPPER) if masked else pixels(HOPPER)))
    assert verifier.compare(probe, verifier.template(HOPPER)).match is True
    assert verifier.compare(probe, verifier.template(COLLINS)).match is False


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation, format):
    shown = Photo(oriented(Image.open(HOPPER), orientation, format)).view()[0]
    assert np.abs(shown.astype(int) - pixels(HOPPER)).mean() < 6


def test_damage_to_other_exif_tags_does_no_harm():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x011A: 72.0, 0x0128: 2})
    wrong_type = exif.tobytes().replace(b"\x01\x28\x00\x03", b"\x01\x28\x00\x02")
    assert wrong_type != exif.tobytes()
    photo = Photo(encoded(Image.open(HOPPER).transpose(STORED[6]), "JPEG", exif=wrong_type))
    assert np.abs(photo.view()[0].astype(int) - pixels(HOPPER)).mean() < 6


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_an_unreadable_exif_block_is_ignored(format):
    photo = Photo(encoded(pixels(HOPPER), format, exif=b"Exif\0\0not a TIFF header", dpi=(72, 72)))
    assert np.abs(photo.view()[0].astype(int) - pixels(HOPPER)).mean() < 6


def test_a_heic_is_read_from_its_picture_and_never_its_thumbnail():
    picture = Image.open(HOPPER).resize((1800, 1200))
    photo = Photo(encoded(picture, "HEIF", thumbnails=[900], enc_params={"preset": "ultrafast"}))
    assert photo.view(0.1)[0].shape == (1200, 1800, 3)


def test_deep_tiffs_show_the_same_picture_or_name_the_cause():
    def tiff(array, **options):
        tifffile.imwrite(file := io.BytesIO(), array, **options)
        return file.getvalue()

    deep = pixels(HOPPER).astype("u2") * 257
    inverted = Photo(tiff(~deep[..., 1], photometric="miniswhite")).view()[0]
    assert np.array_equal(inverted[..., 0], pixels(HOPPER)[..., 1])
    with pytest.raises(ImageError, match="separate planes"):
        Photo(tiff(deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"))
    with pytest.raises(ImageError, match="ambiguous"):
        Photo(tiff(deep[..., 1].astype("u4") << 16))


def test_large_jpeg_is_decoded_small_but_reports_full_coordinates(verifier):
    photo = Photo(oriented(Image.open(HOPPER).resize((3583, 4201)), 6, "JPEG"))
    assert (photo.width, photo.height) == (3583, 4201)
    assert np.allclose(verifier.template(photo).face.landmarks / 7, face_in(HOPPER).landmarks, atol=4)
    assert photo.view(0.01)[1] <= 0.25


def test_names_do_not_matter(verifier, tmp_path):
    (tmp_path / "Zoë 写真.JPG").write_bytes(encoded(pixels(HOPPER), "WEBP"))
    (tmp_path / "._Zoë 写真.JPG").write_bytes(b"macOS clutter")
    (tmp_path / "loop").symlink_to(tmp_path)
    [found] = find_photos([tmp_path])
    assert verifier.verify(found, str(HOPPER)).match is True


def test_a_face_under_transparent_pixels_is_not_seen(verifier):
    hidden = np.dstack([pixels(HOPPER), np.zeros((600, 512), "u1")])
    assert "No face" in verifier.verify(encoded(hidden), HOPPER).reason


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\1IDAT"
    )


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        (b"", "empty"),
        (b"<html>not found</html>", "not an image"),
        (HOPPER.read_bytes()[:30_000], "truncated"),
        (encoded(pixels(HOPPER))[:200_000], "truncated"),
        (np.zeros((2, 900, 3), "u1"), "sliver"),
        (pixels(HOPPER) / 255, "float64"),
        (pixels(HOPPER).transpose(2, 0, 1), "shape"),
        (png_header(9000, 8889), "past the limit"),
        (png_header(60_000, 60_000), "past the limit"),
        ("missing.jpg", "cannot be read"),
        (HOPPER.parent, "folder"),
        (None, "Expected a path"),
        (np.full((300, 300, 3), 120, "u1"), "No face"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gives_no_decision_and_its_cause(verifier, photo, cause):
    verdict = verifier.verify(HOPPER, photo)
    assert verdict.match is None
    assert not verdict
    assert verdict.reason.startswith("Second photo")
    assert cause in verdict.reason


@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4),
)
def test_damaged_files_decode_or_raise_image_error(format, changes):
    data = bytearray(encoded(pixels(HOPPER)[::12, ::12], format))
    for position, value in changes:
        data[position] = value
    try:
        shown = Photo(bytes(data)).view()[0]
    except ImageError:
        return
    assert (shown.dtype, shown.shape[2]) == (np.uint8, 3)
