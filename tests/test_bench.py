import csv
import itertools
import json
import shutil
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from support import COLLINS, HOPPER, headshot, run

from sameface import Verifier
from sameface.bench import bench, bench_scores
from sameface.datasets.catalogue import read_protocol
from sameface.metrics import Roc
from sameface.observe import Observer, Shot

HOSTILE = "=1+<img src=x onerror=boom()>$\\frac_|%&"


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def listed(tmp_path_factory, people):
    root = tmp_path_factory.mktemp("pairs")
    shutil.copytree(people, root, dirs_exist_ok=True)
    (root / "broken.jpg").write_bytes(b"junk")
    Image.fromarray(headshot(COLLINS, 44)).save(root / "=tiny.png")
    rows = [(f"p{n:03d}/0.jpg", f"p{n + n % 2:03d}/1.jpg", 1 - n % 2, "day" if n % 3 else HOSTILE) for n in range(24)]
    rows += [("p000/0.jpg", "broken.jpg", 1, "day"), ("=tiny.png", "=tiny.png", 1, "day")]
    with (root / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("a", "b", "same", "condition"), *rows])
    result = run("bench", "pairs", root / "pairs.csv", "--out", root / "out", "--fmr", "1e-3")
    assert result.returncode == 0, result.stderr
    return root, rows


def test_scores_follow_the_input_and_the_verifier(listed):
    (root, rows), verifier = listed, Verifier(fmr=1e-3, face="center")
    written = read_csv(root / "out" / "scores.csv")
    assert [(row["a"].lstrip("'"), int(row["same"])) for row in written] == [(a, same) for a, _, same, _ in rows]
    for row, (a, b, *_) in zip(written, rows, strict=True):
        verdict = verifier.verify(root / a, root / b)
        assert (float(row["score"]) if row["score"] else None) == pytest.approx(verdict.score, abs=1e-5)
        assert row["match"] == str(int(bool(verdict)))
    assert [(row["score"], row["match"]) for row in written[-2:]] == [("", "0"), ("1.000000", "0")]


def test_results_count_failures_and_match_the_scores(listed):
    root, _ = listed
    summary, written = json.loads((root / "out" / "results.json").read_text()), read_csv(root / "out" / "scores.csv")
    result = summary["results"][0]
    assert [result[f"{name}_pairs"] for name in ("genuine", "impostor", "failed", "no_decision")] == [14, 12, 1, 1]
    roc = Roc.of(*([float(row["score"] or "-inf") for row in written if row["same"] == same] for same in "10"))
    assert {name: result["metrics"][name] for name in roc.metrics()} == pytest.approx(roc.metrics())
    assert "fmr1000" in result["unsupported"]
    assert [photo["name"] for photo in summary["photos"]["failed"]] == ["broken.jpg"]


def test_names_stay_text_in_csv_and_latex(listed):
    out = listed[0] / "out"
    assert not any(cell.startswith("=") for row in read_csv(out / "scores.csv") for cell in row.values())
    assert r"\$\textbackslash{}frac\_\textbar{}\%\&" in (out / "results.tex").read_text()
    assert r"\<img" in (out / "results.md").read_text()


def test_the_report_in_a_browser(listed, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((listed[0] / "out" / "report.html").as_uri())
    assert [url for url in requests if not url.startswith(("data:", "file:"))] == []
    assert HOSTILE in page.inner_text("table")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.get_by_alt_text("Aligned face").count() > 10
    assert page.get_by_alt_text("ROC and DET curves").count() == 2


def test_masked_runs_compare_models_on_the_same_people(listed, tmp_path):
    arguments = "--masked", "--no-faces", "--model", "sface", "--model", "score:sface=1"
    assert run("bench", "pairs", listed[0] / "pairs.csv", "--out", tmp_path, *arguments).returncode == 0
    summary = json.loads((tmp_path / "results.json").read_text())
    assert [row["condition"] for row in summary["results"][:3]] == ["U-U", "U-M", "M-M"]
    assert all(row["intervals"]["eer"] == [0, 0] for row in summary["differences"])
    assert any(row["intervals"]["eer"][1] > 0 for row in summary["results"])
    scores = np.array([float(row["score"] or 0) for row in read_csv(tmp_path / "scores.csv")]).reshape(3, -1)
    assert scores[1, :24:2].mean() < scores[0, :24:2].mean() - 0.1
    assert "image/jpeg" not in (tmp_path / "report.html").read_text()


def test_all_pairs_in_blocks_equal_the_whole_matrix(people, verifier, tmp_path, monkeypatch):
    monkeypatch.setattr("sameface.datasets.protocol.BLOCK", 900)
    monkeypatch.setattr("sameface.bench.run.MAX_CSV_PAIRS", 1000)
    protocol = read_protocol("folder", people)
    [result] = bench(protocol, [verifier], Observer(verifier.finder), tmp_path)["results"]
    embeddings = Verifier(face="center").embed([sample.source for sample in protocol.samples]).embeddings
    scores, same = embeddings @ embeddings.T, protocol.person[:, None] == protocol.person
    expected = Roc.of(scores[np.triu(same, 1)], scores[np.triu(~same, 1)]).metrics()
    assert result["metrics"] == pytest.approx(expected, abs=1e-4)
    assert not (tmp_path / "scores.csv").exists()


def test_all_pairs_are_written_in_order_with_their_own_scores(people, verifier, tmp_path, monkeypatch):
    monkeypatch.setattr("sameface.datasets.protocol.BLOCK", 900)
    protocol = read_protocol("folder", people)
    bench(protocol, [verifier], Observer(verifier.finder), tmp_path)
    written, names = read_csv(tmp_path / "scores.csv"), [sample.name for sample in protocol.samples]
    assert [(row["a"], row["b"]) for row in written] == list(itertools.combinations(names, 2))
    central = Verifier(face="center")
    for row in written[::601]:
        verdict = central.verify(people / row["a"], people / row["b"])
        assert float(row["score"]) == pytest.approx(verdict.score, abs=1e-5)
        assert (row["same"], row["match"]) == (f"{row['a'][:4] == row['b'][:4]:d}", f"{bool(verdict):d}")


def test_the_cache_follows_content_and_settings(verifier, tmp_path, monkeypatch):
    monkeypatch.setenv("SAMEFACE_CACHE", str(tmp_path / "cache"))
    crops, crop = [], Observer.crop
    monkeypatch.setattr(Observer, "crop", lambda self, shot: crops.append(shot) or crop(self, shot))

    def raw(name, kind=None, seed=0):
        return (
            Observer(verifier.finder, seed)
            .observe([Shot(tmp_path / name, kind)], [verifier.embedder])
            .raw(verifier.embedder)
        )

    for name in ("a.jpg", "copy.jpg"):
        shutil.copy(COLLINS, tmp_path / name)
    first = raw("a.jpg")
    assert np.array_equal(first, raw("copy.jpg"))
    assert len(crops) == 1
    assert not np.array_equal(raw("a.jpg", "mask", 1), raw("a.jpg", "mask", 2))
    shutil.copy(HOPPER, tmp_path / "a.jpg")
    assert not np.array_equal(first, raw("a.jpg"))


@pytest.mark.parametrize("sign", [1, -1])
def test_scores_from_another_system_need_no_model(tmp_path, sign):
    np.savetxt(tmp_path / "genuine.txt", sign * np.array([90, 80, 70, 30]))
    np.savetxt(tmp_path / "impostor.txt", sign * np.array([10, 20, 25, 50]))
    flags = ["--distances"] * (sign < 0)
    files = (tmp_path / "genuine.txt", tmp_path / "impostor.txt") if sign > 0 else (tmp_path,)
    assert run("bench", "scores", *files, "--out", tmp_path / "out", f"--threshold={sign * 75}", *flags).returncode == 0
    [result] = json.loads((tmp_path / "out" / "results.json").read_text())["results"]
    assert (result["metrics"]["eer"], result["metrics"]["auc"]) == (0.25, 15 / 16)
    assert result["at_threshold"] == {"fmr": 0, "fnmr": 0.5}


@pytest.mark.parametrize(("content", "kept"), [("a,b,same,condition,score,match\r\n", False), ("my,own\n", True)])
def test_only_an_earlier_runs_scores_are_cleared(tmp_path, content, kept):
    for name, text in {"genuine.txt": "0.9", "impostor.txt": "0.1", "scores.csv": content}.items():
        (tmp_path / name).write_text(text)
    bench_scores(tmp_path / "genuine.txt", tmp_path / "impostor.txt", tmp_path)
    assert (tmp_path / "scores.csv").exists() == kept


def test_a_shortage_of_memory_is_not_remembered_as_a_bad_photo(verifier, monkeypatch):
    monkeypatch.setattr(Image, "open", mock.Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        Observer(verifier.finder).observe([Shot(b"any photo")], [verifier.embedder])
