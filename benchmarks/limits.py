"""How often strangers match when both photos are poor: the evidence for the limits in quality.py.

Uses CFP's frontal photos, on which nothing was trained or calibrated.
"""

import cv2
import numpy as np
from common import arguments, header, row

from sameface import Template, Verifier
from sameface.images import Photo
from sameface.occlusion import cover

FMR = 1e-3


def dim(pixels, gain):
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 1.5, pixels.shape)
    return (pixels * gain + noise).clip(0, 255).astype(np.uint8)


def spoilers():
    """Each takes the photo, and its pixels for each pixel of the aligned crop."""
    yield "Clean", lambda pixels, scale: pixels
    for sigma in (1.5, 2, 2.5, 3, 5):
        yield f"Blur {sigma}", lambda pixels, scale, sigma=sigma: cv2.GaussianBlur(pixels, (0, 0), sigma * scale)
    for side in (48, 36, 28, 20):
        yield (
            f"{side} px",
            lambda pixels, scale, side=side: cv2.resize(
                pixels, None, fx=side / 112 / scale, fy=side / 112 / scale, interpolation=cv2.INTER_AREA
            ),
        )
    for gain in (0.3, 0.2, 0.14, 0.07):
        yield f"Light x{gain}", lambda pixels, scale, gain=gain: dim(pixels, gain)
    for gain in (0.2, 0.1):
        yield f"Contrast x{gain}", lambda pixels, scale, gain=gain: dim(pixels, gain) + np.uint8(180)


def rates(verifier, photos):
    found = [template for template in verifier.templates(photos) if isinstance(template, Template)]
    if len(found) < 2:
        return "no faces", "", ""
    embeddings, codes = np.array([t.embedding for t in found]), [t.face.covering.code for t in found]
    matched = np.triu(embeddings @ embeddings.T >= verifier.rule()[0][codes][:, codes], 1)
    usable, pairs = np.array([t.flaw is None for t in found]), len(photos) * (len(photos) - 1) / 2
    return (
        f"{matched.sum() / pairs / FMR:.1f}",
        f"{1 - usable.sum() / len(photos):.0%}",
        f"{matched[usable][:, usable].sum() / pairs / FMR:.1f}",
    )


def main():
    from sameface.quality import crop_side

    options = arguments(__doc__, people=250)
    verifier = Verifier(fmr=FMR, face="center")
    clean = [
        Photo(path).view()[0]
        for path in sorted(options.data.glob("cfp/Data/Images/*/frontal/01.jpg"))[: options.people]
    ]
    faces = [verifier.template(pixels).face for pixels in clean]

    def wearing(kind):
        return [
            cover(pixels, face.landmarks, kind, np.random.default_rng(n))
            for n, (pixels, face) in enumerate(zip(clean, faces, strict=True))
        ]

    columns = ("FMR / asked, no limits", "refused", "FMR / asked")
    header("Both photos", *(f"{state}: {column}" for state in ("Bare", "Masked") for column in columns))
    states = clean, wearing("mask")
    for name, spoil in spoilers():
        spoilt = (
            [spoil(pixels, crop_side(face) / 112) for pixels, face in zip(photos, faces, strict=True)]
            for photos in states
        )
        row(name, *(cell for photos in spoilt for cell in rates(verifier, photos)))
    row("Mask and sunglasses", "", "", "", *rates(verifier, wearing("mask+sunglasses")))


if __name__ == "__main__":
    main()
