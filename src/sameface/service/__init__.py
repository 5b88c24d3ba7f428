"""The HTTP service and its page."""

from sameface.service.app import create_app, run
from sameface.service.guard import Limits, check_address

__all__ = ["Limits", "check_address", "create_app", "run"]
