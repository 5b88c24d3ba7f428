"""Small and large inputs, built in a temporary folder from the examples and from LFW."""

import itertools
import pickle

import cv2
import numpy as np
from common import EXAMPLES, TEMP
from PIL import Image
from scipy.io import savemat


def enlarged(megapixels, name="collins"):
    """A portrait as a phone would save it. The grain gives the decoder a real photo's work."""
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    bgr = cv2.resize(
        cv2.imread(str(EXAMPLES / f"{name}.jpg"))[:384], (width, width * 3 // 4), interpolation=cv2.INTER_CUBIC
    )
    grain = np.random.default_rng(0).integers(0, 12, (*bgr.shape[:2], 1), np.uint8).repeat(3, axis=2)
    cv2.imwrite(str(path := TEMP / f"{name}-{megapixels}.jpg"), cv2.add(bgr, grain), [cv2.IMWRITE_JPEG_QUALITY, 92])
    return path


def converted(path, suffix):
    options = {"enc_params": {"preset": "ultrafast"}, "tile_size": 512} if suffix == ".heic" else {"compress_level": 1}
    Image.open(path).save(copy := path.with_suffix(suffix), **options)
    return copy


def thumbnail(photo):
    small = cv2.resize(cv2.imread(str(photo)), (96, 96), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(path := TEMP / "thumbnail.jpg"), small)
    return path


def crowd(lfw):
    """Fifty faces in 1280 by 800 pixels."""
    tiles = [cv2.imread(str(path))[45:205, 61:189] for path in lfw[::150][:50]]
    picture = np.vstack([np.hstack(tiles[start : start + 10]) for start in range(0, 50, 10)])
    cv2.imwrite(str(path := TEMP / "crowd.jpg"), picture)
    return path


def _link(root, names, photos):
    for name, photo in zip(names, itertools.cycle(photos), strict=False):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(photo.resolve())
    return root


def people(photos, count):
    """A folder of `count` photos, made by repeating people under new names."""
    if (root := TEMP / f"people-{count}").exists():
        return root
    repeated = ((number // len(photos), photos[number % len(photos)]) for number in range(count))
    return _link(root, [f"{photo.parent.name}-{round}/{photo.name}" for round, photo in repeated], photos)


def _random_pairs(count, photos):
    """Half are genuine, where photos 2n and 2n + 1 count as one person."""
    first, second = np.random.default_rng(0).integers(photos // 2 * 2, size=(2, count))
    second[::2] = first[::2] ^ 1
    return [(a, b, a ^ 1 == b) for a, b in zip(first.tolist(), second.tolist(), strict=True)]


def pair_list(lfw, count):
    lines = (f"{lfw[a].resolve()},{lfw[b].resolve()},{same:d}\n" for a, b, same in _random_pairs(count, 2000))
    (path := TEMP / "pairs.csv").write_text("a,b,same\n" + "".join(lines))
    return path


def insightface_bin(lfw):
    pairs = _random_pairs(6000, len(lfw))
    images = [np.fromfile(lfw[index], np.uint8) for a, b, _ in pairs for index in (a, b)]
    (path := TEMP / "set.bin").write_bytes(pickle.dumps((images, [same for *_, same in pairs])))
    return path


def agedb(lfw):
    names = [f"person{number // 2}_{20 + number % 2 * 30}" for number in range(len(lfw))]
    root = _link(TEMP / "agedb", [f"03_Protocol_Images/{name}.jpg" for name in names], lfw)
    pairs, splits = _random_pairs(6000, len(lfw)), np.empty((10, 1), object)
    for fold in range(10):
        sides = [[(names[pair[side]], 0) for pair in pairs[fold * 600 :][:600]] for side in (0, 1)]
        splits[fold, 0] = {"pairs": np.array(sides, [("name", "O"), ("age", "O")])}
    savemat(root / "04_FINAL_protocol_30_years.mat", {"splits": splits})
    return root


def dfw(lfw, *, matrix=False):
    """The paper's 7,771 photos of 600 subjects, with a label file for the test protocols."""
    counts = {"normal": 600, "validation": 595, "disguised": 3058, "impersonator": 3518}
    endings = {"normal": "", "validation": "_a", "disguised": "_h_{}", "impersonator": "_I_{}"}
    photos = sorted(
        (f"Testing_data/s{n % 600}/s{n % 600}{endings[kind].format(n)}.jpg", n % 600, kind)
        for kind, count in counts.items()
        for n in range(count)
    )
    if (root := TEMP / f"dfw-{matrix}").exists():
        return root
    names, subject, kind = map(np.array, zip(*photos, strict=True))
    _link(root, names, lfw)
    (root / "labels.csv").write_text("file,subject,kind\n" + "".join("{},{},{}\n".format(*photo) for photo in photos))
    if matrix:
        (root / "Testing_data_face_name.txt").write_text("\n".join(names))
        with (root / "Testing_data_mask_matrix.txt").open("w") as file:
            for own_subject, own_kind in zip(subject, kind, strict=True):
                posing = (kind == "impersonator").astype(int) + (own_kind == "impersonator")
                genuine = 1 + ((kind == "disguised") | (own_kind == "disguised"))
                same = subject == own_subject
                codes = np.where(posing == 0, np.where(same, genuine, 4), 3 * (same & (posing == 1)))
                file.write(" ".join(map(str, codes.tolist())) + "\n")
    return root


def score_files(genuine, impostor):
    rng, root = np.random.default_rng(0), TEMP / f"scores-{impostor}"
    root.mkdir()
    for name, scores in (("genuine", rng.normal(0.5, 0.15, genuine)), ("impostor", rng.normal(0, 0.1, impostor))):
        (root / f"{name}.txt").write_text("\n".join(map(str, scores.round(6).tolist())))
    return root
