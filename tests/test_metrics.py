import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer import eer_stats
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from sameface.metrics import Roc, Tally, fold_accuracy
from sameface.metrics.detection import average_precision
from sameface.metrics.intervals import interval, resample
from sameface.metrics.stream import ScoreStream

tied = st.lists(st.integers(0, 12).map(lambda step: step / 12), min_size=1, max_size=60)
dtypes = st.sampled_from(["f4", "f8"])


@given(tied, tied, dtypes)
def test_eer_is_pyeers(genuine, impostor, dtype):
    _, fmr, fnmr = eer_stats.calculate_roc(genuine, impostor)
    if (fmr <= fnmr).any():  # with no crossing pyeer gives up and returns 1
        expected = eer_stats.get_eer_values(fmr, fnmr)[3]
        assert Roc.of(np.array(genuine, dtype), np.array(impostor, dtype)).eer() == pytest.approx(expected)


@given(tied, tied, dtypes, st.sampled_from([0, 0.001, 0.1, 0.25, 1 / 3, 1]))
def test_operating_points_are_the_best_that_scikit_learn_finds_within_the_target(genuine, impostor, dtype, target):
    labels, roc = [1] * len(genuine) + [0] * len(impostor), Roc.of(np.array(genuine, dtype), np.array(impostor, dtype))
    fmr, accepted, _ = roc_curve(labels, genuine + impostor, drop_intermediate=False)
    assert roc.fnmr_at(target) == pytest.approx(1 - accepted[fmr <= target + 1e-12].max())
    assert roc.fmr(roc.threshold_at(target)) <= target + 1e-12
    assert roc.auc() == pytest.approx(roc_auc_score(labels, genuine + impostor))


def test_operating_points_are_pyeers_where_the_target_is_reachable():
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(3, 1, 3000), rng.normal(0, 1, 3000)
    _, fmr, fnmr = eer_stats.calculate_roc(genuine.tolist(), impostor.tolist())
    metrics = Roc.of(genuine, impostor).metrics()
    for name, rate in {"zero_fmr": 0, "fmr1000": 0.001, "fmr100": 0.01, "fmr10": 0.1}.items():
        assert metrics[name] == pytest.approx(eer_stats.get_fmr_op(fmr, fnmr, rate)[1])
    assert metrics["gar@1e-3"] == 1 - metrics["fmr1000"]


def test_a_failure_is_a_non_match_at_every_threshold():
    roc = Roc.of([0.9, 0.8, 0.7, -np.inf], [0.1, -np.inf, -np.inf, -np.inf])
    assert [roc.fnmr_at(rate) for rate in (0, 0.5, 1)] == [0.25] * 3
    assert roc.eer() == 0.25
    assert Roc.of([-np.inf], [-np.inf]).eer() == 0.5


def test_rates_that_too_few_pairs_cannot_support():
    assert [Roc.of([1], np.zeros(count)).supports(1e-3) for count in (424, 2999, 3000)] == [False, False, True]


def test_each_fold_takes_its_threshold_from_the_others():
    same = np.tile([True, False], 50)
    scores = same.astype(float)
    scores[:10] += 5  # separable on its own, but not at the others' threshold
    assert fold_accuracy(scores, same) == pytest.approx((0.95, 0.15))


@given(tied, tied)
def test_extended_tallies_count_like_one(first, second):
    points = np.linspace(-0.1, 1.1, 40)
    assert np.array_equal(
        Tally.of(first).extended(np.array(second)).below(points), Tally.of(first + second).below(points)
    )


def streams(scores, person):
    a, b = np.triu_indices(len(person), 1)
    sides = ScoreStream(genuine=True), ScoreStream(genuine=False)
    for part in np.array_split(np.arange(len(a)), 7):
        same = person[a[part]] == person[b[part]]
        for stream, chosen in zip(sides, (part[same], part[~same]), strict=True):
            stream.add(scores[a[chosen], b[chosen]], lambda at, chosen=chosen: (a[chosen[at]], b[chosen[at]]))
    return sides


def population(rng, people, photos):
    """Some people are harder than others, as real ones are."""
    person = np.arange(people).repeat(photos)
    noise = rng.uniform(0.3, 1.6, people)[person, None] * rng.normal(size=(len(person), 16))
    vectors = rng.normal(size=(people, 16))[person] + noise
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T, person


def test_a_long_stream_keeps_exact_counts_and_a_fair_summary():
    scores, person = population(np.random.default_rng(0), 200, 5)
    _, impostor = streams(scores, person)
    every = scores[np.triu(person[:, None] != person, 1)]
    pairs, weights = impostor.representatives()
    assert np.array_equal(impostor.tally().values, np.sort(every))
    assert np.array_equal(impostor.hardest(9)["score"], np.sort(every)[::-1][:9])
    assert len(pairs) < len(every) / 4
    for cut in (0.0, 0.2, 0.7):
        assert weights[pairs["score"] >= cut].sum() == pytest.approx((every >= cut).sum(), rel=0.03)


def test_intervals_cover_the_true_rate(monkeypatch):
    monkeypatch.setattr("sameface.metrics.intervals.ROUNDS", 60)
    rng = np.random.default_rng(1)
    truth = Roc(*(side.tally() for side in streams(*population(rng, 1200, 3)))).eer()
    bounds = []
    for _ in range(25):
        scores, person = population(rng, 30, 8)
        bounds.append(interval(resample(*streams(scores, person), person)["eer"]))
    assert sum(low <= truth <= high for low, high in bounds) >= 20
    assert np.mean([high - low for low, high in bounds]) < truth


def test_average_precision_counts_a_face_once():
    face, elsewhere = np.array([[0, 0, 10, 10.0]]), np.array([[50, 50, 60, 60.0]])
    found, scores = [np.vstack([face, face, elsewhere]), face], [np.array([0.9, 0.8, 0.7]), np.array([0.6])]
    expected = average_precision_score([1, 0, 0, 1], [0.9, 0.8, 0.7, 0.6])
    assert average_precision([face, face], found, scores) == pytest.approx(expected)
