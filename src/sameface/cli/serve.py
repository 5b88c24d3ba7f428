"""The command that starts the service."""

from typing import Annotated

from typer import Option

import sameface
from sameface.cli import options


def serve(
    gallery: options.OptionalGallery = None,
    host: Annotated[str, Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    api_key: Annotated[str | None, Option(envvar="SAMEFACE_API_KEY", help="Better set in SAMEFACE_API_KEY.")] = None,
    max_upload_mb: Annotated[int, Option(min=1, help="The largest request.")] = 32,
    queue: Annotated[int, Option(min=1, help="How many requests may be in progress before 503.")] = 64,
    *,
    setup: options.Deciding,
) -> None:
    """Serve the HTTP API and its page."""
    from sameface.service import Limits, check_address, create_app, run

    limits = Limits(api_key or None, max_upload_mb * 1_000_000, queue)
    check_address(host, limits)
    verifier = setup.verifier()
    run(create_app(verifier, sameface.Gallery(gallery, verifier) if gallery else None, limits), host, port)
