"""The choices in a sizer's spec. They have a module of their own, so that `--help` need not import pydantic."""

from enum import StrEnum


class Mode(StrEnum):
    RECOMMEND = "Recommend"
    INITIAL = "Initial"
    IN_PLACE = "InPlace"
    IN_PLACE_OR_RECREATE = "InPlaceOrRecreate"


class Strategy(StrEnum):
    FIXED = "Fixed"
    ADAPTIVE = "Adaptive"


class LimitPolicy(StrEnum):
    AUTO = "Auto"
    FIT = "Fit"
    KEEP = "Keep"
    RATIO = "Ratio"
    REMOVE = "Remove"
