"""The work that no change to our own code can avoid: decoding, encoding, and the networks."""

from collections import deque
from contextlib import ExitStack
from unittest import mock

from common import python, seconds

from sameface import batch, images
from sameface.models.on_cpu import OpenVinoNetwork
from sameface.parallel import ordered_map

_STEPS = (images, "_decode"), (OpenVinoNetwork, "__call__"), (batch, "save_image")


def unavoidable(work, *, parallel=True):
    """Record those calls during `work`, and time them again with nothing in between."""
    calls = []

    def recorded(step):
        return lambda *arguments: calls.append((step, arguments)) or step(*arguments)

    with ExitStack() as patches:
        for owner, name in _STEPS:
            patches.enter_context(mock.patch.object(owner, name, recorded(getattr(owner, name))))
        work()
    if parallel:
        calls.sort(key=lambda call: id(call[1][0]) if call[0] is OpenVinoNetwork.__call__ else 0)
    each = ordered_map if parallel else map
    return seconds(lambda: deque(each(lambda call: call[0](*call[1]), calls), 0), 3)


def loading(*modules):
    """Seconds for a process that only imports these libraries."""
    # As in the product, OpenVINO's converter stays out, since it reports usage.
    program = f"import sys; sys.modules['openvino.tools.ovc'] = None; import {', '.join(modules)}"
    return sorted(python("-c", program)[0] for _ in range(5))[2]


LIBRARIES = "typer", "pydantic.types", "cv2", "pillow_heif", "openvino"
