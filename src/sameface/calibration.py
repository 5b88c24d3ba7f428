"""A model's normalisation and thresholds, and the file that holds them."""

import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sameface.errors import ModelError, SettingError
from sameface.files import replacing
from sameface.types import COVERINGS, Floats, Ints, unit

FORMAT = 1
# The false-match rates at which thresholds are measured: four to a decade, from 1e-1 to 1e-8.
RATES = 10.0 ** -np.linspace(1, 8, 29)
MAX_BYTES = 200_000_000


@dataclass(frozen=True, slots=True)
class Normaliser:
    """Removes what faces share because of their covering or their population, rather than who they are."""

    means: Floats  # one row for each covering
    whitening: Floats

    def __call__(self, raw: Floats, covering: Ints) -> Floats:
        return unit((raw - self.means[covering]) @ self.whitening)


@dataclass(frozen=True, slots=True)
class Calibration:
    normaliser: Normaliser
    thresholds: Floats  # [rate, covering, covering], for as many of RATES as the data supported

    @property
    def lowest_fmr(self) -> float:
        return float(RATES[len(self.thresholds) - 1])

    def check_supports(self, fmr: float) -> None:
        if fmr < self.lowest_fmr * (1 - 1e-9):
            step = 10.0 ** (math.floor(math.log10(self.lowest_fmr)) - 1)
            raise SettingError(
                f"This model's calibration data supports false-match rates down to "
                f"{math.ceil(self.lowest_fmr / step - 1e-9) * step:.2g}, not {fmr:g}. "
                "Pass a higher --fmr, or calibrate on more people."
            )

    def thresholds_at(self, fmr: float) -> Floats:
        """A threshold for each pair of coverings.

        A gallery divides its rate among many comparisons, which takes it past what was measured. There
        each decade adds as much as the measured ones did on average, which errs on the strict side.
        """
        position, last = (-math.log10(fmr) - 1) * 4, len(self.thresholds) - 1
        start = min(max(int(position), 0), last - 1) if position <= last else 0
        end = start + 1 if position <= last else last
        slope = (self.thresholds[end] - self.thresholds[start]) / (end - start)
        at: Floats = np.minimum(self.thresholds[start] + slope * (position - start), 0.99)
        return at

    def save(self, path: Path) -> None:
        means, whitening = self.normaliser.means, self.normaliser.whitening
        with replacing(path) as scratch:
            np.savez(scratch, format=FORMAT, means=means, whitening=whitening, thresholds=self.thresholds)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
            with np.load(path) as file:
                if file["format"] != FORMAT:
                    raise ValueError("it is from a newer sameface")
                means, whitening, thresholds = (file[name] for name in ("means", "whitening", "thresholds"))
            count, width = len(COVERINGS), len(whitening)
            shapes = means.shape, whitening.shape, thresholds.shape[1:]
            if shapes != ((count, width), (width, width), (count, count)) or not 2 <= len(thresholds) <= len(RATES):
                raise ValueError("its arrays do not fit together")
            if not all(np.isfinite(array).all() for array in (means, whitening, thresholds)):
                raise ValueError("it holds non-finite values")
        except Exception as error:  # zipfile and NumPy raise many types on a damaged file
            raise ModelError(f"{path} is not a usable calibration: {error}.") from error
        return cls(Normaliser(means, whitening), thresholds)
