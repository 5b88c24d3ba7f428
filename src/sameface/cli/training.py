"""Commands that need the train extra."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sameface.cli import options
from sameface.cli.measure import print_calibration
from sameface.cli.output import print_table, progress_bars, warn


def train(
    recipe: Annotated[str, Argument(help="arcface, disguise, maskinv, focusface, eum, retinaface or aligner.")],
    data: Annotated[
        list[Path], Option(help="People's folders, a .rec file or a label.txt. Repeat it to merge.", exists=True)
    ],
    out: Annotated[Path, Option(help="The folder for the model. A run that stopped there resumes.", file_okay=False)],
    init: Annotated[str | None, Option(help="Start from this model, ONNX file or checkpoint.")] = None,
    steps: Annotated[int | None, Option(help="How many batches to train on.")] = None,
    config: Annotated[str | None, Option(help="A TOML file of settings, or a preset's name.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="One setting as KEY=VALUE. Repeatable.")] = None,
    calibrate_on: Annotated[list[Path] | None, Option(help="More people to calibrate on.", exists=True)] = None,
    detector: options.Detector = "yunet",
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Train a recogniser, detector or aligner."""
    from sameface.train import run
    from sameface.train.recipe import Job
    from sameface.train.settings import parse_overrides

    overrides = parse_overrides(settings or []) | ({} if steps is None else {"steps": steps})
    with progress_bars() as progress:
        job = Job(tuple(data), out, init, tuple(calibrate_on or ()), detector, device, progress)
        trainer = run.train(recipe, job, config, overrides)
    if trainer.is_first_process:
        rows = [
            [f"{value:.4g}" if isinstance(value, float) else str(value) for value in row.values()]
            for row in trainer.history
        ]
        print_table("On held-out people", list(trainer.history[0]), rows)
        if recipe in ("retinaface", "aligner"):
            warn(f"Use it with --{'aligner' if recipe == 'aligner' else 'detector'} {out}")
        else:
            print_calibration(out)


def export(
    checkpoint: Annotated[
        Path, Argument(help="A RetinaFace or arcface_torch state dict.", exists=True, dir_okay=False)
    ],
    out: Annotated[Path, Option(help="The folder for the ONNX file and its card.", file_okay=False)],
    channels: Annotated[
        Literal["BGR", "RGB"], Option(help="The order that a RetinaFace was trained on.", case_sensitive=False)
    ] = "BGR",
) -> None:
    """Turn a PyTorch checkpoint into a model folder."""
    from sameface.train import run

    run.export(checkpoint, out, channels)
    warn(f"Wrote {out}")
