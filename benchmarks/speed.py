"""sameface beside OpenCV and InsightFace, on the same recogniser weights in one run."""

import os

from common import EXAMPLES, arguments, command, header, row, seconds
from floor import unavoidable
from inputs import enlarged
from peers import OpenCv, insightface

from sameface import Verifier
from sameface.folders import find_photos


def main():
    options = arguments(__doc__, scrfd=None, photos=1000)
    lfw = list(find_photos([options.data / "lfw"]))[:: 7701 // options.photos][: options.photos]
    verifier, large = Verifier(face="center"), enlarged(12)
    peers = {"OpenCV": (OpenCv().embed, 1), "OpenCV, detecting at 640 px": (OpenCv(640).embed, 1)}
    peers["OpenCV, detecting at 192 px"] = OpenCv(192).embed, 1
    if options.scrfd:
        peers |= {
            f"InsightFace at {size or 'its default'}": (insightface(options.scrfd, size), 8)
            for size in (None, 256, 160)
        }

    verifier.embed([*lfw[:50], large])
    found = len(verifier.embed(lfw).indices)
    rate, latency = len(lfw) / seconds(lambda: verifier.embed(lfw), 3), seconds(lambda: verifier.template(large), 15)
    header("Pipeline", "LFW photos a second", "Ours is", "Faces found", "12 MP photo, ms", "Ours is")
    row("sameface", f"{rate:.0f}", "", f"{found / len(lfw):.1%}", f"{1000 * latency:.0f}", "")
    least = unavoidable(lambda: verifier.embed(lfw)), unavoidable(lambda: verifier.template(large), parallel=False)
    row("Its decoding and networks alone", f"{len(lfw) / least[0]:.0f}", "", "", f"{1000 * least[1]:.0f}", "")
    for name, (embed, stride) in peers.items():
        photos = lfw[::stride]
        found = sum(embed(path) is not None for path in photos)
        theirs = len(photos) / seconds(lambda embed=embed, photos=photos: [embed(path) for path in photos])
        slow = seconds(lambda embed=embed: embed(large), 5)
        row(
            name,
            f"{theirs:.0f}",
            f"{rate / theirs:.1f}x",
            f"{found / len(photos):.1%}",
            f"{1000 * slow:.0f}",
            f"{slow / latency:.1f}x",
        )

    if verifier.embedder.members[0].recognizer.bfloat16:
        os.environ["SAMEFACE_PRECISION"] = "f32"
        exact = Verifier(face="center")
        pairs = list(zip(verifier.templates(lfw), exact.templates(lfw), strict=True))
        lowest = [min(getattr(a, part) @ getattr(b, part) for a, b in pairs) for part in ("raw", "embedding")]
        print(f"\nIn float32: {len(lfw) / seconds(lambda: exact.embed(lfw)):.0f} photos a second.")
        print("Lowest cosine to float32: {:.4f} raw, {:.4f} normalised.".format(*lowest))
        del os.environ["SAMEFACE_PRECISION"]

    header("Whole process", "Seconds", "Peak MB")
    for words in (["--help"], ["verify", EXAMPLES / "collins.jpg", EXAMPLES / "hopper.jpg"], ["verify", large, large]):
        elapsed, megabytes = sorted(command(*words) for _ in range(5))[2]
        row(" ".join(os.path.basename(word) for word in words), f"{elapsed:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
