"""What a person may be called."""

import unicodedata

from sameface.datasets.people import clean_name
from sameface.errors import SettingError

MAX_NAME = 200


def checked_name(name: str) -> str:
    """One spelling for names that look the same, so that `forget` finds what `enroll` stored."""
    tidy = clean_name(name)
    hidden = not tidy.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in tidy)
    if not 0 < len(tidy) <= MAX_NAME or hidden:
        raise SettingError(f"A name has 1 to {MAX_NAME} characters and no control characters, unlike {name[:40]!r}.")
    return " ".join(tidy.split())
