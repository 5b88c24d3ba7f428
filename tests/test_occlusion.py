import cv2
import numpy as np
import pytest
from PIL import Image
from support import COLLINS, HOPPER, covered, face_in, headshot, pixels, run

from sameface import geometry
from sameface.errors import SettingError
from sameface.occlusion import KINDS, cover
from sameface.occlusion.pose import HEAD_LANDMARKS, fit_pose, project


def posed(yaw, pitch=0, roll=0.0):
    matrix = geometry.similarity(60 * np.exp(1j * roll), 200 + 170j)
    return geometry.transform(project(HEAD_LANDMARKS, np.radians(yaw), np.radians(pitch)), matrix)


def hidden(landmarks, kind, seed=0):
    """Where the result hardly depends on what was underneath."""
    dark, light = (
        cover(np.full((400, 400, 3), (255, 0, level), "u1"), landmarks, kind, np.random.default_rng(seed))
        for level in (0, 60)
    )
    return np.abs(dark[..., 0].astype(int) - 255) + dark[..., 1] + np.abs(light[..., 2].astype(int) - 60) > 110


def at(image, points):
    return image[points[:, 1].round().astype(int), points[:, 0].round().astype(int)]


@pytest.mark.parametrize("yaw", [-90, -45, 0, 21, 60, 90])
def test_pose_is_recovered(yaw):
    assert np.degrees(fit_pose(posed(yaw, roll=0.4)).yaw) == pytest.approx(yaw, abs=3.1)


@pytest.mark.parametrize("kind", ["surgical", "n95", "kn95"])
@pytest.mark.parametrize(("yaw", "pitch", "roll"), [(0, 0, 0), (45, 12, 0.3), (-36, -12, 0), (90, 0, 0), (-90, 0, 3.0)])
def test_a_mask_hides_the_mouth_and_spares_the_eyes_in_every_pose(kind, yaw, pitch, roll):
    landmarks = posed(yaw, pitch, roll)
    assert at(hidden(landmarks, kind), landmarks[[0, 1, 3, 4]]).tolist() == [False, False, True, True]


def test_in_profile_a_mask_covers_only_the_front_of_the_head():
    left, right = (np.nonzero(hidden(posed(yaw), "surgical"))[1] for yaw in (-90, 90))
    assert left.min() < 200 - 25
    assert right.max() > 200 + 25
    assert np.percentile(right, 10) > 200 - 60 > right.min()  # only the straps reach the ear


def test_sunglasses_hide_the_eyes_and_spare_the_mouth():
    assert at(hidden(posed(20), "sunglasses"), posed(20)[[0, 1, 3, 4]]).tolist() == [True, True, False, False]


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_decides_the_covering(kind):
    assert np.array_equal(covered(COLLINS, kind, 1), covered(COLLINS, kind, 1))
    assert not np.array_equal(covered(COLLINS, kind, 1), covered(COLLINS, kind, 2))
    assert np.array_equal(covered(COLLINS, kind)[300:], pixels(COLLINS)[300:])


@pytest.mark.parametrize("landmarks", [geometry.TEMPLATE + 5000, geometry.TEMPLATE - 60, np.full((5, 2), 30.0)])
def test_a_face_at_or_past_the_edge_is_handled(landmarks):
    photo = np.full((112, 112, 3), 90, "u1")
    assert np.array_equal(cover(photo, landmarks, "mask", np.random.default_rng(0))[80:], photo[80:])


def test_unknown_kinds_are_refused():
    with pytest.raises(SettingError, match="kn95"):
        covered(COLLINS, "helmet")


def test_mask_command_uses_a_texture_and_never_replaces_a_photo(tmp_path):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    Image.open(HOPPER).save(tmp_path / "in" / "deep" / "a.png")
    (tmp_path / "in" / "bad.jpg").write_bytes(b"junk")
    Image.new("RGBA", (64, 40), (0, 255, 0, 255)).save(tmp_path / "green.png")
    result = run("mask", tmp_path / "in", "--out", tmp_path / "out", "--texture", tmp_path / "green.png")
    assert (result.returncode, "bad.jpg" in result.stderr) == (0, True)
    red, green, blue = at(pixels(tmp_path / "out" / "deep" / "a.png"), face_in(HOPPER).landmarks[3:4])[0]
    assert green > 100 > 20 > max(red, blue)
    assert run("mask", tmp_path / "in", "--out", tmp_path / "in").returncode == 2
    assert np.array_equal(pixels(tmp_path / "in" / "deep" / "a.png"), pixels(HOPPER))


def test_a_very_large_face_gets_the_covering_that_a_small_one_does():
    small = headshot(HOPPER, 768)
    large = cv2.resize(small, None, fx=4, fy=4)
    landmarks = (geometry.TEMPLATE + 40) * 4
    expected = cover(small, landmarks, "surgical", np.random.default_rng(0))
    found = cover(large, landmarks * 4 + 1.5, "surgical", np.random.default_rng(0))
    changed = np.abs(expected.astype(int) - small).max(axis=2) > 20
    assert changed.mean() > 0.05
    assert np.abs(geometry.resize(found, 768, 768).astype(int) - expected)[changed].mean() < 4
