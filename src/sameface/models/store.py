"""Finding weights on this machine, and the one download that sameface ever makes."""

import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sameface.errors import ModelError
from sameface.files import cache_folder, sha256
from sameface.models.cards import HubFile, Model, Weights

log = logging.getLogger("sameface")


def models_folder() -> Path:
    return Path(os.environ.get("SAMEFACE_MODELS") or cache_folder("models"))


def locate(model: Model, weights: Weights) -> Path:
    """Where the file is, or where a download would put it."""
    beside = model.folder / weights.file
    return beside if os.path.isfile(beside) or weights.hub is None else models_folder() / weights.file


def checked(model: Model, weights: Weights) -> Path:
    """The path of a file of `model`, fetched if need be, with its hash checked."""
    fetch([model])
    return verified(locate(model, weights), weights)


def verified(path: Path, weights: Weights) -> Path:
    if not os.path.isfile(path):
        raise ModelError(f"{path} is missing, though a model card names it.")
    if (found := sha256(path)) != weights.sha256:
        raise ModelError(f"{path} has SHA-256 {found}, but its card says {weights.sha256}. Replace or delete it.")
    return path


def fetch(models: Sequence[Model]) -> None:
    """Download whichever weights are missing. One error names them all."""
    missing = [
        (model.card.weights, hub)
        for model in models
        if (hub := model.card.weights.hub) and not locate(model, model.card.weights).is_file()
    ]
    for model in models:
        _show_licence(model)
    for position, (weights, hub) in enumerate(missing):
        try:
            _download(weights, hub)
        except Exception as error:  # The hub client passes on the errors of its HTTP library.
            files = "".join(
                f"\n  {left.file} (huggingface.co/{source.repo}: {source.path}), SHA-256 {left.sha256}"
                for left, source in missing[position:]
            )
            cause = error if isinstance(error, ModelError) else type(error).__name__
            raise ModelError(
                f"The download failed ({cause}). Put these files in {models_folder()}, "
                f"or set SAMEFACE_MODELS to a folder that holds them:{files}"
            ) from error


def _download(weights: Weights, hub: HubFile) -> None:
    from huggingface_hub import constants, hf_hub_download

    if Path(weights.file).name != weights.file:
        raise ModelError("a downloaded file must have a plain name")
    folder = models_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as scratch:
        # Left alone, the client sends the user's token and reports on their software.
        place = {"revision": hub.revision, "local_dir": scratch, "endpoint": os.environ.get("HF_ENDPOINT")}
        before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
        try:
            path = Path(hf_hub_download(hub.repo, hub.path, token=False, **place))  # type: ignore[call-overload]
        finally:
            constants.HF_HUB_DISABLE_TELEMETRY = before
        if sha256(path) != weights.sha256:
            raise ModelError("the file that arrived has another SHA-256")
        path.replace(folder / weights.file)


def _show_licence(model: Model) -> None:
    card = model.card
    shown = cache_folder("licences") / card.weights.sha256
    if card.commercial_use or shown.exists():
        return
    log.warning("%s is not for commercial use. Its licence: %s", card.name, card.licence)
    with suppress(OSError):  # With a read-only cache the notice repeats.
        shown.parent.mkdir(parents=True, exist_ok=True)
        shown.touch()
