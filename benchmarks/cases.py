"""The data and models, in one form from which every program's own is made."""

from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Case:
    """Three parts, each with a random intercept for `id`."""

    title: str
    file: str
    response: str
    terms: str  # of the occurrence and the amount
    scale: str
    family: str = "lognormal"
    slope: str | None = None  # a random slope in the amount
    between: dict[str, str] = field(default_factory=dict)
    rounding: str | float = 0
    time: str | None = None  # with a random inertia over it
    second: str | None = None  # another response, with the same parts

    @property
    def arguments(self) -> dict[str, Any]:
        """For `twopart.Model`."""
        slope = f" + {self.slope}" if self.slope else ""
        return {
            "formula": f"{self.response} ~ {self.terms} + (1{slope} | id)",
            "scale": f"~ {self.scale} + (1 | id)",
            "between": {part: f"~ {terms}" for part, terms in self.between.items()},
            "family": self.family,
            "rounding": self.rounding,
        } | ({"inertia": "~ 1 + (1 | id)", "time": self.time} if self.time else {})


PAPER_TERMS = "day * fem * age + prop"

DIARY = Case("Simulated diary, lognormal", "simulated_diary.csv", "y", PAPER_TERMS, PAPER_TERMS)
DIARY_GAMMA = replace(DIARY, title="Simulated diary, gamma", family="gamma")
DIARY_SLOPE = replace(DIARY, title="Simulated diary, random slope", slope="day")
OPEN_PLAY = Case(
    "Open Play, lognormal",
    "openplay_timeuse.csv",
    "gaming_min",
    "weekend + age + gender",
    "weekend + age",
    between={"amount": "weekend + gender"},
    rounding="auto",
)
OPEN_PLAY_GAMMA = replace(OPEN_PLAY, title="Open Play, gamma", family="gamma")
PROMPTS = Case("Simulated prompts, random inertia", "", "y", "treated + x", "x", time="day")
ROUNDED_SLOPE = Case(
    "Open Play, rounded, random slope",
    OPEN_PLAY.file,
    "gaming_min",
    "weekend + age",
    "weekend",
    slope="weekend",
    rounding=10,
)
TWO_RESPONSES = replace(ROUNDED_SLOPE, title="Open Play, two responses", slope=None, second="media_min")
FITBIT = Case("Fitbit, lognormal", "fitbit_activity.csv", "very_active_min", "weekend", "weekend")

# Both samplers' priors: normal on each coefficient, half-normal on each effect's SD, and LKJ.
PRIORS: dict[str, Any] = {
    "coefficient": 5.0,
    "sd": {"occurrence": 3.0, "amount": 1.0, "scale": 1.0, "inertia": 0.5},
    "lkj": 2.0,
}
