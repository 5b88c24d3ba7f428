"""Commands that measure a model: bench and calibrate."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sameface.cli import options
from sameface.cli.output import print_table, progress_bars, warn
from sameface.errors import SettingError

_PROTOCOLS = "lfw, cfp-fp, agedb-30, bin, mfr2, dfw, rof, rmfrd, folder, pairs or scores."


def bench(
    protocol: Annotated[str, Argument(help=_PROTOCOLS)],
    path: Annotated[Path, Argument(help="The data set or list. For scores: the genuine file, or a folder with both.")],
    out: Annotated[Path, Option(help="The folder for the results.", file_okay=False)],
    impostor: Annotated[Path | None, Argument(help="For scores: the impostor file.")] = None,
    model: Annotated[
        list[str] | None, Option(help="A recogniser or ensemble. Repeat it to compare.  [default: sface]")
    ] = None,
    masked: Annotated[bool, Option("--masked", help="Also score each pair with one and both faces covered.")] = False,
    kind: options.Kind = "mask",
    seed: options.Seed = 0,
    fmr: options.Fmr = None,
    threshold: options.Threshold = None,
    labels: Annotated[Path | None, Option(help="For dfw: the test set's label file.")] = None,
    images: Annotated[Path | None, Option(help="For pairs: where the photos are, if not beside the list.")] = None,
    distances: Annotated[bool, Option("--distances", help="For scores: lower means more alike.")] = False,
    all_scores: Annotated[bool, Option("--all-scores", help="Write scores.csv even above a million pairs.")] = False,
    faces: Annotated[bool, Option(help="Show the hardest pairs' faces in the report.")] = True,
    cache: options.Cache = True,
    *,
    setup: options.Finding,
) -> None:
    """Measure error rates on a data set, and write a report."""
    from sameface import bench as benchmarks
    from sameface.datasets.catalogue import read_protocol
    from sameface.datasets.protocol import with_masks
    from sameface.datasets.score_files import score_files_in
    from sameface.observe import Observer
    from sameface.occlusion import split_kinds

    if protocol == "scores":
        if model or masked or fmr is not None or labels or images:
            raise SettingError("--model, --masked, --fmr, --labels and --images do not apply to finished scores.")
        files = (path, impostor) if impostor else score_files_in(path)
        _print_results(benchmarks.bench_scores(*files, out, threshold, distances=distances), out)
        return
    if impostor or distances:
        raise SettingError("A second path and --distances belong to the scores protocol.")
    if path.resolve() == (out / "scores.csv").resolve():
        raise SettingError(f"The results would replace {path}. Give another --out.")
    split_kinds(kind)
    pairs = read_protocol(protocol, path, labels=labels, images=images)
    pairs = with_masks(pairs) if masked else pairs
    verifiers = [setup.verifier(model=name, fmr=fmr, threshold=threshold) for name in model or ["sface"]]
    with progress_bars() as progress:
        observer = Observer(verifiers[0].finder, seed, cache=cache, progress=progress)
        summary = benchmarks.bench(pairs, verifiers, observer, out, kind=kind, all_scores=all_scores, faces=faces)
    _print_results(summary, out)


def calibrate(
    folders: Annotated[list[Path], Argument(help="One folder for each person. Give each population its own path.")],
    out: Annotated[Path, Option(help="The folder for the card, which --model then loads.", file_okay=False)],
    model: options.Model = "sface",
    held_out: Annotated[float, Option(help="The share of people kept to check the result.")] = 0.25,
    seed: options.Seed = 0,
    cache: options.Cache = True,
    *,
    setup: options.Finding,
) -> None:
    """Measure a model's thresholds on your own people."""
    from sameface.calibrate import calibrate as run
    from sameface.observe import Observer

    verifier = setup.verifier(model=model)
    with progress_bars() as progress:
        report = run(
            folders, out, verifier.embedder, Observer(verifier.finder, seed, cache=cache, progress=progress), held_out
        )
    rows = [
        [
            row["set"],
            row["coverings"],
            f"{row['asked_fmr']:.0e}",
            f"{row['fmr']:.1e}" + " too high" * (not row["holds"]),
            "n/a" if row["fnmr"] is None else f"{row['fnmr']:.1%}",
            f"{row['impostor_pairs']:,}",
        ]
        for row in report["check"]
    ]
    title = f"Calibrated on {report['people']:,} people and checked on {report['held_out_people']:,} others"
    print_table(title, ["Set", "Coverings", "FMR asked", "FMR", "FNMR", "Impostor pairs"], rows)
    if not all(row["holds"] for row in report["check"]):
        warn("The rate did not hold on some held-out people. Look for one person in two folders, or add people.")
    print_calibration(out)


def print_calibration(out: Path) -> None:
    from sameface.embedder import Embedder
    from sameface.verifier import DEFAULT_FMR

    if calibration := Embedder.load(out).calibration:
        try:
            calibration.check_supports(DEFAULT_FMR)
        except SettingError as error:
            warn(f"The data is too small for the default rate. {error}")
    warn(f"Use it with --model {out}")


def _print_results(summary: dict[str, Any], out: Path) -> None:
    from sameface.bench.tables import build

    for table in build(summary, published=False):
        print_table(*table)
    if photos := summary.get("photos"):
        print(f"{len(photos['failed']):,} of {photos['count']:,} photos gave no face.")
    warn(f"Report: {out / 'report.html'}")
