"""The conclusions of an analysis, as immutable values."""

from dataclasses import dataclass

SPEEDED, NOT_SPEEDED, INCONCLUSIVE = "speeded", "not speeded", "inconclusive"
FOUND, NOT_FOUND = "found", "not found"


@dataclass(frozen=True)
class Effect:
    """The points that the average examinee loses to the time limit.

    Attributes:
        points_lost: The estimate under the best model.
        lower: The lower limit of its 95% interval. NaN if that model has no standard errors.
        upper: The upper limit of that interval.
        least: The minimum estimate over `models`.
        most: The maximum estimate over `models`.
        models: The labels of the models that fit about as well as the best, which is first.
            `("unanswered runs",)` if the estimate comes from the items not reached alone.
    """

    points_lost: float
    lower: float
    upper: float
    least: float
    most: float
    models: tuple[str, ...]


@dataclass(frozen=True)
class Runs:
    """The runs of unanswered items at the ends of response vectors.

    Attributes:
        share: The proportion of examinees who end on two or more unanswered items.
        by_chance: The proportion expected from the omission rates earlier in the section.
        points: The mean expected score on the items not reached, net of the runs expected by chance.
        points_se: The standard error of `points`.
        decisive: Whether significantly more items are not reached than omission explains.
    """

    share: float
    by_chance: float
    points: float
    points_se: float
    decisive: bool


@dataclass(frozen=True)
class Finding:
    """A verdict with its evidence, on one timed section or on the harder-later pattern.

    Attributes:
        section: The section's name; "" for a test with one section.
        verdict: "speeded", "not speeded" or "inconclusive". For the harder-later pattern, "found",
            "not found" or "inconclusive".
        reasons: The grounds for the verdict, as sentences.
        gain: The likelihood-ratio statistic against the plain model. None if it was not computed.
        needed: The critical value of `gain`.
        shuffled: The statistics with the items in random orders.
        simulated: The statistics on data simulated under the null hypothesis.
        p_value: The p-value of `gain`, from an exponential tail fitted to `simulated`.
        material: The minimum mean loss, in points, that counts as speededness.
        effect: The mean points lost. None unless the verdict is "speeded".
        runs: The evidence from unanswered items. None if no response is blank.
    """

    section: str
    verdict: str
    reasons: tuple[str, ...]
    gain: float | None = None
    needed: float | None = None
    shuffled: tuple[float, ...] = ()
    simulated: tuple[float, ...] = ()
    p_value: float | None = None
    material: float | None = None
    effect: Effect | None = None
    runs: Runs | None = None
