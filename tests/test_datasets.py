import os
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy.io import savemat
from support import DATA, MAGIC, needs_data, write_records

from sameface.datasets.catalogue import read_protocol
from sameface.datasets.insightface_bin import read_bin
from sameface.datasets.pair_lists import read_pairs
from sameface.datasets.people import read_sets
from sameface.datasets.protocol import Pairs, Protocol, with_masks
from sameface.datasets.recordio import Records
from sameface.datasets.score_files import read_scores
from sameface.datasets.wider import read_wider
from sameface.errors import DataError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def listed_blocks(protocol):
    return (block.at(block.used()) for pairs in protocol.pair_sets for block in pairs.blocks())


def rows(protocol):
    names = [sample.name for sample in protocol.samples]
    return [
        (names[a], names[b], bool(same), protocol.labels[label])
        for block in listed_blocks(protocol)
        for a, b, same, label in zip(*block, strict=True)
    ]


def counts(protocol):
    found = Counter()
    for block in listed_blocks(protocol):
        found.update(dict(enumerate(np.bincount(block.label * 2 + block.same).tolist())))
    assert sum(pairs.total() for pairs in protocol.pair_sets) == found.total()
    return {
        name: tuple(sum(found[protocol.labels.index(label) * 2 + same] for label in labels) for same in (1, 0))
        for name, labels in protocol.conditions.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        "a,b,same,condition\nx/1.jpg,x/2.jpg,1,day\nx/1.jpg,é y.jpg,0,night\n",
        "\ufeffA;B;Same;Condition\r\nx\\1.jpg;x\\2.jpg;TRUE;day\r\n;;;\r\nx\\1.jpg;é y.jpg;FALSE;night\r\n",
        'Door test, 2026,,\n\ncondition,same,note,b,a\nday, yes ,,x/2.jpg,x/1.jpg\n\nnight,No,"a, b","é y.jpg",x/1.jpg',
        "sep=;\ra;b;same;condition;;\rx/1.jpg;x/2.jpg;1,0;day;;\rx/1.jpg;é y.jpg;FALSCH;night;;\r",
        '"a"\t"b"\t"same"\t"condition"\nx/1.jpg\tx/2.jpg\t1.0\tday\nx/1.jpg\té y.jpg\t0\tnight\n',
    ],
)
def test_pairs_as_spreadsheets_save_them(tmp_path, text):
    touch(tmp_path, "x/1.jpg", "x/2.jpg", "é y.jpg")
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    protocol = read_pairs(tmp_path / "pairs.csv")
    assert rows(protocol) == [("x/1.jpg", "x/2.jpg", True, "day"), ("x/1.jpg", "é y.jpg", False, "night")]
    assert protocol.person.tolist() == [0, 0, 1]
    assert all(sample.source.is_file() for sample in protocol.samples)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b,same\n1.jpg,2.jpg,1\n\n1.jpg,2.jpg,maybe\n", "line 4"),
        (b"a,b,same\n1.jpg,2.jpg,\n", "line 2"),
        (b"a,b,same\n1.jpg,,1\n", "line 2"),
        (b"a,b,same\n1.jpg,2.jpg,1,0\n", "line 2"),
        (b"a,b,same,same\n", "line 1"),
        (b"1.jpg,2.jpg,1\n", "line 1"),
        (b"a,b,same\n8.jpg,9.jpg,1\n", "line 2.*does not exist"),
        (b"a,b,same\n", "no pairs"),
        ("a,b,same\né.jpg,2.jpg,1\n".encode("cp1252"), "UTF-8"),
        (b"1.jpg 1\n2.jpg 0\n", "line 2"),
    ],
)
def test_ambiguous_pairs_name_their_line(tmp_path, content, message):
    touch(tmp_path, "1.jpg", "2.jpg")
    (tmp_path / "pairs.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_pairs(tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    "text",
    [
        "10\t300\nAl\t1\t2\nAl\t1\tBo\t1\n",
        "name,imagenum1,imagenum2,\nAl,1,2,\nAl,1,Bo,1\n",
        "name same_person\nAl_0001.jpg 1\nAl_0002.jpg 1\nAl_0001.jpg 0\nBo_0001.jpg 0\n",
    ],
)
def test_lfw_kaggle_and_cplfw_lists(tmp_path, text):
    names = "lfw/Al/Al_0001.jpg", "lfw/Al/Al_0002.png", "lfw/Bo/Bo_0001.jpg"
    touch(tmp_path, *names)
    (tmp_path / "list.txt").write_text(text)
    assert rows(read_pairs(tmp_path / "list.txt")) == [(*names[:2], True, ""), (*names[::2], False, "")]


def test_masking_covers_the_second_face_of_every_pair(tmp_path):
    touch(tmp_path, "1.jpg", "2.jpg")
    (tmp_path / "pairs.csv").write_text("a,b,same\n1.jpg,2.jpg,1\n2.jpg,1.jpg,1\n")
    protocol = with_masks(read_pairs(tmp_path / "pairs.csv"))
    a, b, _, label = protocol.pair_sets[0]
    states = ["-".join("UM"[protocol.is_masked(int(side))] for side in pair) for pair in zip(a, b, strict=True)]
    assert states == [protocol.labels[code] for code in label] == ["U-U", "U-U", "U-M", "U-M", "M-M", "M-M"]


def test_agedb_protocol_file(tmp_path):
    touch(tmp_path / "03_Protocol_Images", "Ann_20.jpg", "Ann_55.jpg", "Bob_30.jpg")
    table = np.array(
        [[("Ann_20", 20), ("Ann_20", 20)], [("Ann_55", 55), ("Bob_30", 30)]], [("name", "O"), ("age", "O")]
    )
    splits = np.empty((2, 1), object)
    splits[0, 0] = splits[1, 0] = {"pairs": table}
    savemat(tmp_path / "04_FINAL_protocol_30_years.mat", {"splits": splits})
    expected = [("Ann_20.jpg", "Ann_55.jpg", True, ""), ("Ann_20.jpg", "Bob_30.jpg", False, "")]
    assert rows(read_protocol("agedb-30", tmp_path)) == expected * 2


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("wrap", [bytes, lambda data: np.frombuffer(data, "u1").reshape(-1, 1).copy()])
@pytest.mark.parametrize("flags", [list, np.array, lambda same: list(np.array(same))])
def test_bin_files_of_every_writer(tmp_path, protocol, wrap, flags):
    images = [b"\xff\xd8one", b"\x00two" * 99, b"\xff\xd8one", b"three"]
    (tmp_path / "set.bin").write_bytes(pickle.dumps((list(map(wrap, images)), flags([True, False])), protocol))
    found = read_bin(tmp_path / "set.bin")
    pairs = found.pair_sets[0]
    assert [found.samples[index].source for index in np.ravel([pairs.a, pairs.b], "F")] == images
    assert pairs.same.tolist() == [True, False]


def test_bin_files_from_python_2(tmp_path):
    (tmp_path / "set.bin").write_bytes(b"\x80\x02]q\x00(U\x02\xff\xd8q\x01T\x01\x00\x00\x00\x80e]q\x02\x88a\x86.")
    assert [sample.source for sample in read_bin(tmp_path / "set.bin").samples] == [b"\xff\xd8", b"\x80"]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_bin_file_never_runs_code(tmp_path, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "set.bin").write_bytes(pickle.dumps(([Trap(), Trap()], [True]), protocol))
    with pytest.raises(DataError, match="refused"):
        read_bin(tmp_path / "set.bin")
    assert not (tmp_path / "ran").exists()


def dfw_tree(root, subjects, validation, disguised, impersonators):
    names = [f"S{n}/S{n}.jpg" for n in range(subjects)] + [f"S{n}/S{n}_a.jpg" for n in range(validation)]
    for mark, count in (("h", disguised), ("I", impersonators)):
        names += [f"S{n % subjects}/S{n % subjects}_{mark}_{n:03d}.jpg" for n in range(count)]
    touch(root / "Testing_data", *names)
    return names


def test_dfw_at_the_papers_size(tmp_path):
    dfw_tree(tmp_path, 600, 595, 3058, 3518)
    found = counts(read_protocol("dfw", tmp_path))
    assert found["impersonation"][0] == 595
    assert found["impersonation"][0] + sum(found["obfuscation"]) == 9_041_878
    assert found["overall"] == tuple(np.add(found["impersonation"], found["obfuscation"]))


@pytest.mark.parametrize("number_format", ["%d", "%2d", "%.18e"])
def test_dfw_matrix_and_folders_agree_despite_noisy_names(tmp_path, number_format):
    names = [
        "A\ufeff/A.jpg",
        "A\ufeff/ A_a\ufeff.jpg",
        "A\ufeff/A_h_001.jpg",
        "A\ufeff/A_I_001.jpg",
        "A\ufeff/A_I_002.jpg",
        "B/B.jpg",
    ]
    touch(tmp_path / "Testing_data", *names)
    expected = {"impersonation": (1, 6), "obfuscation": (2, 3), "overall": (3, 9)}
    assert counts(read_protocol("dfw", tmp_path)) == expected
    listing = "\n".join(f"Testing_data/{name}".replace("\ufeff", "").replace(" ", "") for name in names)
    (tmp_path / "Testing_data_face_name.txt").write_text(listing)
    matrix = [[0, 1, 2, 3, 3, 4], [0, 0, 2, 3, 3, 4], [0, 0, 0, 3, 3, 4], *[[0] * 6] * 3]
    np.savetxt(tmp_path / "Testing_data_mask_matrix.txt", matrix, number_format)
    protocol = read_protocol("dfw", tmp_path)
    assert counts(protocol) == expected
    assert all(sample.source.is_file() for sample in protocol.samples)


def test_dfw_test_protocols(tmp_path):
    kinds = [
        "A normal",
        "A validation",
        "A disguised",
        "A impersonator",
        "B normal",
        "B bridal",
        "C before",
        "C after",
        "D before",
        "D after",
    ]
    (tmp_path / "labels.csv").write_text(
        "file,subject,kind\n" + "".join(f"{n}.jpg,{k.replace(' ', ',')}\n" for n, k in enumerate(kinds))
    )
    found = counts(read_protocol("dfw", tmp_path, labels=tmp_path / "labels.csv"))
    assert found == {"impersonation": (1, 3), "obfuscation": (3, 6), "plastic surgery": (2, 4), "overall": (6, 33)}


def test_an_impersonator_is_never_the_person_imitated(tmp_path):
    dfw_tree(tmp_path, 2, 2, 2, 4)
    [samples] = read_sets(tmp_path / "Testing_data").values()
    assert sorted(Counter(sample.person for sample in samples).values()) == [1, 1, 1, 1, 3, 3]


def test_rof_joins_a_persons_folders(tmp_path):
    touch(
        tmp_path,
        "neutral/al/1.jpg",
        "neutral/bo/1.jpg",
        "masked/al_wearing_mask/1.jpg",
        "sunglasses/bo_wearing_sunglasses/1.jpg",
    )
    assert counts(read_protocol("rof", tmp_path)) == {
        "U-U": (0, 1),
        "U-M": (1, 1),
        "U-S": (1, 1),
        "M-M": (0, 0),
        "M-S": (0, 1),
        "S-S": (0, 0),
    }


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n-0.25\nnan\n",
        "\ufeffscore\r\n0,5\r\n\r\n-0,25\r\n-inf",
        "a b 5e-1\na c -.25\na d NaN\n",
        "Run;\nx;0,5\n;\ny;-0,25\nz;nan",
        "score,probe\n0.5,x\n-0.25,y\n,z\n",
        "x,0.5\ny,-0.25\nz,nan\n",
        'score\n0.5\n \n-0.25\n""\n',
        "Genuine pairs\nx 0.5\ny -0.25\nz nan\n",
        'probe,confidence\n"Lee, Ann",0.5\ny,-0.25\nz,nan\n',
        "probe,cosine\nx,0.5,\ny,-0.25,\nz,nan,\n",
        "Ann Lee\t0.5\nBo\t-0.25\nCy\tnan\n",
    ],
)
def test_score_files(tmp_path, text):
    (tmp_path / "scores.txt").write_bytes(text.encode())
    assert read_scores(tmp_path / "scores.txt").tolist() == [0.5, -0.25, -np.inf]


@pytest.mark.parametrize(
    "text",
    [
        "0.5\noops\n",
        "0.5\n12,500\n",
        "0.5\ninf\n",
        "0.5\nTotal,0.5\n",
        "id,score\nx,#DIV/0!\n",
        "\nScores 2026\n0.5\n",
        "value,id\n0.5,7\n",
        "similarity,rank\n0.5,7\n",
        "1 2 0.5\n3 4\n",
        "ann,bo,\ncy,di,0.5\n",
        "score label\n0.5 1\n",
        "1;2;0.5\n3;4;\n",
        "1\t2\t0.5\n3\t4\t\n",
    ],
)
def test_ambiguous_scores_name_their_line(tmp_path, text):
    (tmp_path / "scores.txt").write_text(text)
    with pytest.raises(DataError, match="line 2"):
        read_scores(tmp_path / "scores.txt")


@pytest.mark.parametrize("directory", [False, True])
def test_recordio(tmp_path, directory):
    images = [([7], b"odd"), ([9, 1], b"abcd" + MAGIC + b"efgh" + MAGIC + b"i")]
    write_records(tmp_path / "train.rec", [([3, 4], b""), *images, ([1, 3], b"")] if directory else images)
    records = Records(tmp_path / "train.rec")
    assert [(person, records.read(offset)[1]) for offset, person in records.people()] == [
        (7, images[0][1]),
        (9, images[1][1]),
    ]


def test_wider_labels(tmp_path):
    marked, unmarked = " ".join(f"{n} {n + 1} 0.0" for n in range(5)), "-1.0 " * 15
    (tmp_path / "label.txt").write_text(
        f"# e/a b.jpg\n1 2 30 40 {marked} 0.9\n5 5 0 0\n5 6 7 8 {unmarked}0.3\n# e/empty.jpg\n"
    )
    full, empty = read_wider(tmp_path / "label.txt")
    assert (full.path, full.boxes.tolist()) == (tmp_path / "images/e/a b.jpg", [[1, 2, 31, 42], [5, 6, 12, 14]])
    assert full.landmarks[0].tolist() == [[n, n + 1] for n in range(5)]
    assert np.isnan(full.landmarks[1]).all()
    assert empty.boxes.shape == (0, 4)


@needs_data
def test_real_sets_have_their_published_counts():
    assert counts(read_protocol("lfw", DATA / "lfw")) == {"all": (3000, 3000)}
    assert counts(read_protocol("cfp-fp", DATA / "cfp")) == {"all": (3500, 3500)}
    mfr2 = counts(read_protocol("mfr2", DATA / "mfr2"))
    assert [sum(mfr2[name]) for name in ("official", "U-U", "U-M", "M-M")] == [
        848,
        98 * 97 / 2,
        98 * 171,
        171 * 170 / 2,
    ]
    assert sum(counts(read_bin(DATA / "formats" / "small_lfw.bin"))["all"]) == 10


def test_a_row_that_stops_before_its_score_is_an_error_and_not_a_failure(tmp_path):
    (tmp_path / "scores.csv").write_text("pair,score\nx,0.5\ny,\nExported by hand\n")
    with pytest.raises(DataError, match="line 4: 1 cells"):
        read_scores(tmp_path / "scores.csv")


def test_a_long_score_file_keeps_its_order_and_line_numbers(tmp_path):
    scores = np.random.default_rng(0).normal(size=50_000).round(6)
    lines = list(map(str, scores))
    lines[20_000] = f"pair 7 {lines[20_000]}"
    (path := tmp_path / "scores.txt").write_text("\r\n".join(["Run of today", *lines]))
    assert np.array_equal(read_scores(path), scores)
    path.write_text("\n".join([*lines[:40_000], "inf", *lines]))
    with pytest.raises(DataError, match="line 40001: "):
        read_scores(path)


def test_labels_are_not_taken_for_scores(tmp_path):
    (tmp_path / "scores.csv").write_text("0.61,1\n0.12,0\n")
    with pytest.raises(DataError, match="like labels"):
        read_scores(tmp_path / "scores.csv")


def test_a_pipe_is_refused_rather_than_read_in_part(tmp_path):
    os.mkfifo(tmp_path / "scores")
    with pytest.raises(DataError, match="pipe"):
        read_scores(tmp_path / "scores")


def test_masking_keeps_conditions_that_pool_several_labels_apart():
    pairs = Pairs(*np.array([[0, 0], [1, 1], [1, 0], [0, 1]]))
    conditions = {"impersonation": ("x", "y"), "obfuscation": ("y", "z"), "overall": ("x", "y", "z")}
    masked = with_masks(Protocol("dfw", [], [pairs], "xyz", conditions)).conditions
    assert len(masked) == 9
    assert (masked["obfuscation U-M"], masked["M-M"]) == (("y U-M", "z U-M"), ("x M-M", "y M-M", "z M-M"))
