"""Model-independent checks of the data, for the `problems` of a result."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedirt.data.arrays import RowIndices
from speedirt.data.codes import NOT_PRESENTED, RIGHT
from speedirt.data.messages import TRANSPOSE_HINT, format_count, format_list
from speedirt.data.responses import Responses

_SAMPLE_SIZE = 5000
_CRITICAL_Z = 3.5  # an item with zero discrimination is flagged with probability 1 in 4,000


def screen_responses(
    data: Responses, examinee_count: int, discriminations: ArrayLike, is_anchored: bool
) -> list[str]:
    """Return warnings on the sample size, the test length and miskeyed items.

    Items with negative `discriminations` are skipped, since the fit reports them. If the item parameters are
    fixed (`is_anchored`), any sample size is sufficient.
    """
    warnings = []
    item_count = len({item for form in data.design.forms for item in form.items})
    if examinee_count < item_count and not is_anchored:
        examinees = format_count(examinee_count, "examinee")
        warnings.append(f"{examinees} cannot give useful estimates of {item_count:,} items. {TRANSPOSE_HINT}")
    if item_count < 3:
        items, parameters = format_count(item_count, "item"), format_count(2**item_count - 1, "parameter")
        warnings.append(f"With {items}, at most {parameters} can be estimated from one group.")
    elif (
        is_flagged := (_compute_item_rest_z(data) < -_CRITICAL_Z) & ~(np.asarray(discriminations) < 0)
    ).any():
        names = format_list(np.array(data.items)[is_flagged])
        warnings.append(f"Examinees who do well on the other items do worse on {names}. Check the key.")
    return warnings


def _compute_item_rest_z(data: Responses) -> NDArray[np.float64]:
    """Return each item's correlation with the proportion right on the others, over its standard error."""
    rows: slice | RowIndices = slice(None)
    if data.n_examinees > _SAMPLE_SIZE:
        rows = np.random.default_rng(0).choice(data.n_examinees, _SAMPLE_SIZE, replace=False)
    codes = data.codes[rows]
    right, presented = (codes == RIGHT).astype(np.float32), (codes != NOT_PRESENTED).astype(np.float32)
    total, rest_count = right.sum(1, dtype=float), presented.sum(1, dtype=float) - 1
    weight = (np.ones(len(codes)) if data.weights is None else data.weights[rows]) * (rest_count > 0)
    # The rest score is score - step * right, so its weighted moments take two matrix products.
    step = 1 / np.maximum(rest_count, 1)
    score = total * step
    weight_sum, score_sum, square_sum, squared_weight_sum = (
        np.array([weight, weight * score, weight * score**2, weight**2], np.float32) @ presented
    )
    right_sum, step_sum, product_sum, square_correction = (
        np.array([weight, weight * step, weight * score, weight * step * (step - 2 * score)], np.float32)
        @ right
    )
    with np.errstate(all="ignore"):
        p, rest_mean = right_sum / weight_sum, (score_sum - step_sum) / weight_sum
        variance_product = p * (1 - p) * ((square_sum + square_correction) / weight_sum - rest_mean**2)
        sample_size = weight_sum**2 / squared_weight_sum if data.weight_kind == "sampling" else weight_sum
        z = ((product_sum - step_sum) / weight_sum - p * rest_mean) * np.sqrt(sample_size / variance_product)
    return np.asarray(np.where(variance_product > 1e-6, z, np.nan))
