"""Does the false-match rate hold with several photos a person, and with many people?"""

import numpy as np
from common import TEMP, arguments, header, row

from sameface import Gallery, Template, Verifier
from sameface.datasets.people import read_folder, read_rof

FMR, ENROLLED_PHOTOS, CLAIMS = 1e-3, 5, 20_000


def measure(name, samples, verifier):
    """Every second person enrols up to five bare photos. Their other photos, and all strangers', are the probes."""
    people = {}
    for sample, template in zip(samples, verifier.templates(sample.source for sample in samples), strict=True):
        people.setdefault(sample.person, []).append(template)
    strangers = [template for person in list(people)[1::2] for template in people[person]]
    members, rng = [], np.random.default_rng(0)
    with Gallery(TEMP / f"{name}.db", verifier) as gallery:
        for person in list(people)[::2]:
            photos = people[person]
            count = min(ENROLLED_PHOTOS, max(len(photos) - 1, 1))
            if good := [
                template for template in photos[:count] if isinstance(template, Template) and not template.flaw
            ]:
                gallery.enroll(person, good, force=True)
                members += [(person, template) for template in photos[count:]]
        counts = gallery.people()
        several = [person for person, count in counts.items() if count > 2]
        claims = [gallery.verify(strangers[rng.integers(len(strangers))], rng.choice(several)) for _ in range(CLAIMS)]
        row(
            name,
            f"{len(counts):,} / {sum(counts.values()):,}",
            f"{sum(map(bool, claims))} of {CLAIMS:,}",
            f"{np.mean([not gallery.verify(template, person) for person, template in members]):.1%}",
            f"{sum(bool(gallery.identify(template)) for template in strangers)} of {len(strangers):,}",
            f"{np.mean([gallery.identify(template).name != person for person, template in members]):.1%}",
        )


def main():
    options, verifier = arguments(__doc__), Verifier(fmr=FMR, face="center")
    header(
        "Set",
        "People / templates",
        "False claims accepted",
        "True claims rejected",
        "Strangers named",
        "Members missed",
    )
    measure("LFW", read_folder(options.data / "lfw"), verifier)
    measure("ROF", read_rof(options.data / "rof"), verifier)


if __name__ == "__main__":
    main()
