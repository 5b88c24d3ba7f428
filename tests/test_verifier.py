import dataclasses
import itertools
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image
from skimage.transform import SimilarityTransform
from support import COLLINS, HOPPER, covered, face_in, headshot, pixels

from sameface import Covering, Verifier, geometry
from sameface.embedder import Embedder, Member
from sameface.errors import ModelError, ModelMismatchError, SettingError
from sameface.occlusion import cover


@pytest.mark.parametrize(
    ("kind", "covering"),
    [
        ("surgical", "mask"),
        ("n95", "mask"),
        ("patterned", "mask"),
        ("scarf", "mask"),
        ("sunglasses", "sunglasses"),
        ("cap", "none"),
    ],
)
def test_a_covered_face_matches_only_its_owner(verifier, kind, covering):
    own, other = (verifier.verify(covered(COLLINS, kind), portrait) for portrait in (COLLINS, HOPPER))
    assert (own.match, other.match) == (True, False)
    assert [face.covering for face in own.faces] == [covering, Covering.NONE]
    assert np.abs(own.faces[0].landmarks - face_in(COLLINS).landmarks).mean() < 2


def test_the_threshold_follows_the_rate_and_the_coverings(verifier):
    bare, masked = verifier.templates([COLLINS, covered(HOPPER)])
    loose, usual, strict = (verifier.compare(bare, masked, fmr=fmr) for fmr in (1e-2, None, 1e-5))
    assert loose.threshold < usual.threshold < strict.threshold
    assert (loose.fmr, usual.fmr) == (1e-2, 1e-4)
    assert verifier.compare(masked, bare).threshold == usual.threshold != verifier.compare(masked, masked).threshold


@pytest.mark.parametrize(
    "options",
    [
        {"fmr": 1e-9},
        {"fmr": 0},
        {"fmr": 0.5},
        {"fmr": float("nan")},
        {"threshold": float("nan")},
        {"fmr": 1e-3, "threshold": 0.3},
        {"face": "best"},
        {"device": "tpu"},
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(options):
    with pytest.raises(SettingError):
        Verifier(**options)


def test_a_missing_gpu_is_an_error():
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this machine may have a GPU")
    with pytest.raises(ModelError, match="No usable GPU"):
        Verifier(device="cuda")


def side_by_side(scale):
    canvas = np.full((400, 900, 3), 128, "u1")
    canvas[:, 500:] = headshot(COLLINS, 400)
    small = headshot(HOPPER, int(400 * scale))
    canvas[: len(small), 480 - len(small) : 480] = small
    return canvas


@pytest.mark.parametrize("scale", [1, 0.7])
def test_a_second_face_of_comparable_size_gives_no_decision(verifier, scale):
    for portrait in (COLLINS, HOPPER):
        assert "more than one face" in verifier.verify(side_by_side(scale), portrait).reason


@pytest.mark.parametrize("turn", [1, 2])
def test_a_print_held_sideways_never_wins_over_its_holder(verifier, turn):
    holder = cv2.GaussianBlur(headshot(COLLINS, 400), (0, 0), 4)
    holder = cover(holder, (geometry.TEMPLATE + 40) * 400 / 192, "scarf+cap", np.random.default_rng(0))
    assert not verifier.verify(np.hstack([holder, np.rot90(headshot(HOPPER, 400), turn)]), HOPPER)


def test_faces_are_chosen_by_place_and_size_never_by_score(verifier):
    assert verifier.verify(side_by_side(0.3), HOPPER).match is False
    assert Verifier(face="largest").verify(side_by_side(0.7), HOPPER).match is False
    assert Verifier(face="center").verify(side_by_side(0.7), HOPPER).match is True


def test_detect_finds_fifty_faces(verifier):
    tiles = [headshot(portrait, 128) for portrait in (COLLINS, HOPPER)]
    faces = verifier.detect(np.tile(np.hstack(tiles), (5, 5, 1)))
    assert sorted((int(face.landmarks[2, 0] // 128), int(face.landmarks[2, 1] // 128)) for face in faces) == sorted(
        itertools.product(range(10), range(5))
    )


@pytest.mark.parametrize("name", ["coffee", "rocket", "coins", "brick", "page", "moon"])
def test_pictures_of_things_give_no_decision(verifier, name):
    picture = getattr(skimage.data, name)()
    assert verifier.verify(picture, picture).match is None


SPOILERS = {
    "blurred": lambda path: cv2.GaussianBlur(headshot(path), (0, 0), 4),
    "too dark": lambda path: (headshot(path) * 0.1).astype("u1"),
    "too small": lambda path: headshot(path, 44),
    "both covered": lambda path: covered(path, "surgical+sunglasses"),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_poor_faces_never_match_at_any_threshold(cause):
    verdict = Verifier(threshold=-1).verify(*map(SPOILERS[cause], (COLLINS, HOPPER)))
    assert verdict.match is None
    assert cause in verdict.reason


def test_a_non_finite_embedding_gives_no_decision():
    broken = Verifier(Embedder.load("sface"))
    broken.embedder.members[0].recognizer._network = lambda batch: [np.full((1, 128), np.nan)]
    assert "non-finite" in broken.verify(COLLINS, COLLINS).reason


def test_a_model_with_no_threshold_scores_but_does_not_decide():
    def thumbnail(crop):
        return cv2.resize(crop, (4, 4)).ravel().astype("f")

    embedder = Embedder("thumbnail", [Member("thumbnail", thumbnail, 48)])
    verdict = Verifier(embedder).verify(COLLINS, COLLINS)
    assert (verdict.match, verdict.score) == (None, pytest.approx(1, abs=1e-5))
    assert "calibrate" in verdict.reason
    assert Verifier(embedder, threshold=0.9).verify(COLLINS, COLLINS).match is True


def test_templates_of_another_recogniser_are_refused(verifier):
    template = verifier.template(COLLINS)
    with pytest.raises(ModelMismatchError):
        verifier.compare(template, dataclasses.replace(template, model_id="other"))


def test_batches_keep_order_and_survive_bad_photos(verifier):
    batch = verifier.embed([COLLINS, b"junk", covered(COLLINS), HOPPER.read_bytes()])
    assert (batch.indices, list(batch.failures)) == ([0, 2, 3], [1])
    assert batch.embeddings.dtype == np.float32
    assert np.allclose(np.linalg.norm(batch.embeddings, axis=1), 1, atol=1e-5)
    assert batch.embeddings[0] @ batch.embeddings[2] == pytest.approx(verifier.verify(COLLINS, HOPPER).score, abs=1e-5)


def test_a_long_batch_gives_each_photo_its_own_answer(verifier):
    photos = [COLLINS, "missing.jpg", HOPPER] * 30 + [pixels(HOPPER), COLLINS]
    batch, expected = verifier.embed(iter(photos)), verifier.embed([COLLINS, HOPPER]).embeddings
    assert list(batch.failures) == list(range(1, 90, 3))
    assert np.array_equal(batch.embeddings, expected[[0, 1] * 30 + [1, 0]])


def test_threads_get_the_answers_of_one(verifier):
    photos = [COLLINS, HOPPER, covered(COLLINS), np.rot90(pixels(HOPPER))]
    expected = [verifier.template(photo).embedding for photo in photos]
    with ThreadPoolExecutor(8) as pool:
        found = [template.embedding for template in pool.map(Verifier().template, photos * 12)]
    assert np.array_equal(found, expected * 12)


@pytest.mark.parametrize("seed", range(5))
def test_similarity_fit_agrees_with_scikit_image(seed):
    points = geometry.TEMPLATE[::-1] * 3 + np.random.default_rng(seed).normal(0, 20, (5, 2))
    expected = SimilarityTransform.from_estimate(points, geometry.TEMPLATE).params[:2]
    assert np.allclose(geometry.fit_similarity(points), expected)


def test_shrinking_a_large_face_does_not_alias():
    stripes = np.tile(np.array([0, 0, 255, 255], "u1"), (1200, 300))[..., None].repeat(3, axis=2)
    assert geometry.warp(stripes, geometry.similarity(0.101, -2 - 2j)).std() < 25


def test_one_photo_is_not_mistaken_for_many_or_for_a_template(verifier):
    for photo in (COLLINS, str(COLLINS), COLLINS.read_bytes(), pixels(COLLINS), Image.open(COLLINS)):
        with pytest.raises(SettingError, match="in a list"):
            verifier.embed(photo)
    assert verifier.embed(np.stack([pixels(COLLINS)] * 2)).indices == [0, 1]
    with pytest.raises(SettingError, match="use `verify`"):
        verifier.compare(COLLINS, COLLINS)


def test_a_photo_embeds_the_same_alone_as_in_a_batch():
    verifier = Verifier()
    batch = verifier.embed([COLLINS, HOPPER] * 3).embeddings
    assert np.array_equal([verifier.template(photo).embedding for photo in [COLLINS, HOPPER] * 3], batch)
