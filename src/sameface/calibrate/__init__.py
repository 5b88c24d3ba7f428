"""Measuring a model's normalisation and thresholds on people, and checking them on others."""

from sameface.calibrate.run import calibrate

__all__ = ["calibrate"]
