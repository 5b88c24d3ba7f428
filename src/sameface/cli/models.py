"""Listing and fetching models."""

import json
from typing import Annotated

import typer

from sameface.cli import options
from sameface.cli.output import print_table

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def list_models(context: typer.Context, as_json: options.Json = False) -> None:
    """List the built-in models, or download some."""
    if context.invoked_subcommand:
        return
    from sameface.models.cards import builtin_models
    from sameface.models.store import locate, models_folder

    rows = [
        {
            "name": model.card.name,
            "role": model.card.role,
            "status": "ready" if locate(model, model.card.weights).is_file() else "not downloaded",
            "thresholds": "" if model.card.role != "recognizer" else "measured" if model.card.calibration else "none",
            "licence": model.card.licence,
        }
        for model in builtin_models()
    ]
    if as_json:
        print(json.dumps(rows))
    else:
        print_table(
            f"Models, kept in {models_folder()}", [key.title() for key in rows[0]], [[*row.values()] for row in rows]
        )


@app.command()
def download(names: Annotated[list[str] | None, typer.Argument(help="[default: yunet sface]")] = None) -> None:
    """Fetch and check weights ahead of time."""
    from sameface.models.cards import load_model
    from sameface.models.store import checked, fetch

    models = [load_model(name) for name in names or ("yunet", "sface")]
    fetch(models)
    for model in models:
        print(checked(model, model.card.weights))
