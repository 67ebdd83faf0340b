import numpy as np
import pandas as pd
import pytest

import speedirt as si

_ = np.nan
ROWS = [
    [1, 0, 1, 1, 0, 1, 1, 0],
    [1, _, 1, 1, 0, 1, 1, _],  # reached the last item, and left it
    [1, 0, 1, 1, 0, _, _, _],  # reached position 6, which is three quarters
    [1, 0, 1, 1, _, _, _, _],
    [_, _, _, _, _, _, _, _],  # absent
]
TABLE = pd.DataFrame(ROWS, columns=list("abcdefgh"))


@pytest.mark.parametrize("unanswered", ["wrong", "skip", "model"])
def test_the_first_trailing_blank_counts_as_reached(unanswered):
    result = si.checks.completion(si.Responses(TABLE, unanswered=unanswered))
    assert result.has_blanks
    assert result.by_position.to_dict("list") == {
        "section": [""] * 8,
        "position": list(range(1, 9)),
        "reached": [1, 1, 1, 1, 1, 0.75, 0.5, 0.5],
    }
    assert list(result.by_item["omitted"]) == [0, 0.25, 0, 0, 0.25, 0.25, 0, 0.25]
    assert result.by_item.loc["f"].to_dict() == {"reached": 0.75, "omitted": 0.25, "not_reached": 0.25}
    assert result.summary.loc[""].to_dict() == {"examinees": 4, "finished": 0.5, "three_quarters": 0.75}
    assert "0.750" in repr(result)


def test_weights_count_as_repeated_rows():
    weights = [2, 0, 3, 1, 4]
    weighted = si.checks.completion(si.Responses(TABLE, weights=weights))
    repeated = si.checks.completion(si.Responses(TABLE.loc[TABLE.index.repeat(weights)], unanswered="wrong"))
    for name in ("by_position", "by_item", "summary"):
        pd.testing.assert_frame_equal(getattr(weighted, name), getattr(repeated, name))


def test_sections_and_groups_have_their_own_rows():
    table = TABLE.copy()
    table.loc[0, ["c", "d"]] = _
    data = si.Responses(table, sections={"verbal": "a:d", "maths": "e:h"}, group=list("xxyyy"))
    result = si.checks.completion(data)
    assert result.summary["finished"].to_dict() == {
        ("verbal", "x"): 0.5,
        ("verbal", "y"): 1,
        ("maths", "x"): 1,
        ("maths", "y"): 0,
    }
    assert result.overall["finished"].to_dict() == {"verbal": 0.75, "maths": 0.5}
    assert list(result.by_position.query("section == 'maths'")["reached"]) == [1, 0.75, 0.5, 0.5]
    assert "maths" in repr(result)


def test_forms_are_pooled_by_position():
    table = pd.DataFrame([[1, _, _, _], [1, 1, 0, _], [_, _, 1, 0], [1, 1, 1, 0]], columns=list("abcd"))
    order = pd.DataFrame(
        {"book": list("AAABBBB"), "position": [1, 2, 3, 1, 2, 3, 4], "item": list("abcdcba")}
    )
    result = si.checks.completion(si.Responses(table.assign(book=list("AABB")), form="book", order=order))
    assert list(result.by_position["reached"]) == [1, 1, 0.75, 0.5]
    assert list(result.by_item["not_reached"]) == [0.25, 0, 0.25, 0]
    assert result.summary.loc["", ["finished", "three_quarters"]].tolist() == [0.5, 0.75]


def test_declared_codes_decide_and_pilot_items_keep_their_positions():
    result = si.checks.completion(si.Responses(TABLE[:4].fillna(6), not_reached=6, unscored="b"))
    assert list(result.by_position["position"]) == [1, 3, 4, 5, 6, 7, 8]
    assert result.by_item.loc["b"].isna().all()
    assert result.summary.loc["", ["finished", "three_quarters"]].tolist() == [0.25, 0.5]


def test_data_without_blanks_is_reported_as_uninformative():
    result = si.checks.completion(pd.concat([TABLE[:4].fillna(0), TABLE[4:]]))
    assert not result.has_blanks
    assert "do not show" in repr(result)
