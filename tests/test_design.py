import pickle

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from speedirt.cli.options import data_options
from speedirt.data import Design, Form, Responses, Section, read
from speedirt.errors import DataError

_ = None
TABLE = pd.DataFrame(
    [
        ["B", "y", 2, _, _, _, 1],
        ["A", "x", 1, 1, _, _, _],
        ["A", _, 0, 0, 1, 1, _],
        ["B", "x", 3, _, 0, 1, 0],
    ],
    columns=["booklet", "lang", "w", *"abcd"],
)
ORDER_CSV = "booklet,position,item\nA,1,a\nA,2,b\nA,3,c\nB,1,d\nB,2,c\nB,4,b\n"
ORDER = pd.DataFrame({"booklet": list("AAABBB"), "position": [1, 2, 3, 1, 2, 4], "item": list("abcdcb")})
FORMS = (Form("A", (Section(0, (0, 1, 2), (1, 2, 3), 3),)), Form("B", (Section(0, (3, 2, 1), (1, 2, 4), 4),)))
OPTIONS = {"form": "booklet", "order": ORDER, "group": "lang", "weights": "w"}


def make_responses(table=TABLE, **options):
    return Responses(table, **OPTIONS | options)


def abbreviate_outcomes(data):
    symbols = {"wrong": "0", "right": "1", "omitted": "o", "not_reached": "n", "not_presented": "-"}
    return ["".join(symbols[cell] for cell in row) for row in data.outcomes.to_numpy()]


def get_state(data):
    arrays = data.codes, data.form_of, data.group_of, data.weights, data.absent
    return data.design, data.weight_kind, [np.asarray(array).tolist() for array in arrays]


def test_the_default_design_has_one_form_section_and_group():
    data = Responses([[1, 0], [0, 1]])
    form = Form("", (Section(0, (0, 1), (1, 2), 2),))
    assert data.design == Design(("item1", "item2"), (form,), ("",), ("",), (), (), False, False)
    assert data.design == Design.of(data.items)
    assert (data.weights, data.weight_kind, data.notes_on_design) == (None, None, ())
    assert data.form_of.tolist() == data.group_of.tolist() == [0, 0]


def test_each_form_has_its_own_order():
    data = make_responses(unanswered="model")
    assert data.design == Design(tuple("abcd"), FORMS, ("",), ("x", "y", ""), (), (), True, True)
    assert data.design == Design.of("abcd", order=ORDER, groups=["x", "y", _], unanswered="model")
    assert abbreviate_outcomes(data) == ["-no1", "1on-", "011-", "-010"]
    assert data.codes.tolist() == [[3, 2, 2, 1], [1, 2, 2, 3], [0, 1, 1, 3], [3, 0, 1, 0]]
    assert (data.form_of.tolist(), data.group_of.tolist()) == ([1, 0, 0, 1], [1, 0, 2, 0])
    assert (data.weights.tolist(), data.weight_kind) == ([2, 1, 0, 3], "frequency")
    assert "2 booklets of 3 scored items, in the order given: A (2), B (2)." in data.summary()
    assert "x (2), y (1), blank (1)" in data.summary()
    copy = pickle.loads(pickle.dumps(data))
    assert get_state(copy) == get_state(data)
    assert copy.form_of.dtype == copy.group_of.dtype == np.int32
    assert not any(array.flags.writeable for array in (copy.form_of, copy.group_of, copy.weights))


def test_forms_without_an_order_contain_the_answered_items():
    data = make_responses(order=None)
    assert data.design.forms == (FORMS[0], Form("B", (Section(0, (1, 2, 3), (1, 2, 3), 3),)))
    assert not data.design.order_given
    assert abbreviate_outcomes(data)[:2] == ["-oo1", "1on-"]


def test_an_absent_examinee_needs_no_form():
    table = pd.concat([TABLE, pd.DataFrame({"w": [1]})], ignore_index=True)
    for order in ORDER, None:
        data = make_responses(table, order=order)
        assert [form.name for form in data.design.forms] == ["A", "B"]
        assert data.absent.tolist() == [False] * 4 + [True]


def test_unscored_and_dropped_items_keep_their_positions():
    data = make_responses(unscored="c", constructed="a:b")
    assert [form.sections for form in data.design.forms] == [
        (Section(0, (0, 1), (1, 2), 3),),
        (Section(0, (3, 1), (1, 4), 4),),
    ]
    assert (data.design.unscored, data.design.constructed) == (("c",), ("a", "b"))
    assert data.codes[:, 2].tolist() == [3] * 4
    assert abbreviate_outcomes(data) == abbreviate_outcomes(make_responses())
    assert make_responses(items="-c").design.forms[0].sections == (Section(0, (0, 1), (1, 2), 3),)
    assert make_responses(TABLE.drop(columns="c")).design == make_responses(items="-c").design


def test_sections_restart_positions_and_runs():
    data = Responses([[1, _, _, 0, _, _]], sections={"v": "item1:item3", "m": "item[456]"}, unscored="item5")
    assert abbreviate_outcomes(data) == ["1on0on"]
    assert data.design.sections == ("v", "m")
    assert data.design.forms[0].sections == (
        Section(0, (0, 1, 2), (1, 2, 3), 3),
        Section(1, (3, 5), (1, 3), 3),
    )
    pilot = Design.of("abc", sections={"p": "a", "q": "b,c"}, unscored="a")
    assert pilot.forms[0].sections == (Section(1, (1, 2), (1, 2), 2),)


@pytest.mark.parametrize("positions", [[1, 2, 3, 5], [1, 2, 1, 3]])
def test_positions_may_continue_or_restart_across_sections(positions):
    order = pd.DataFrame({"position": positions, "item": list("badc")})
    design = Design.of("abcd", order=order.assign(section=list("ppqq"))[::-1])
    assert design.forms[0].sections == (Section(0, (1, 0), (1, 2), 2), Section(1, (3, 2), (1, 3), 3))
    assert design == Design.of("abcd", order=order, sections={"p": "a,b", "q": "c,d"})


def test_trailing_blanks_in_a_first_section_are_not_a_booklet_design():
    table = np.ones((60, 10))
    table[::3, 3:5] = np.nan
    with pytest.raises(DataError, match="booklet design"):
        Responses(table)
    assert (
        abbreviate_outcomes(Responses(table, sections={"a": "item1:item5", "b": "item6:item10"}))[0]
        == "111on11111"
    )


@pytest.mark.parametrize(
    ("values", "names", "indices"),
    [
        ([10, 2.0, _, "2"], ("2", "10", ""), [1, 0, 2, 0]),
        (["b", " a", "", "B"], ("a", "B", ""), [1, 0, 2, 1]),
        (pd.Categorical(["a", "z", _, "a"], ["z", "unused", "a"]), ("z", "a", ""), [1, 0, 2, 1]),
    ],
)
def test_groups_do_not_depend_on_row_order(values, names, indices):
    for step in 1, -1:
        data = Responses(np.eye(4), group=values[::step])
        assert (data.design.groups, data.group_of.tolist()) == (names, indices[::step])


def test_a_series_is_matched_by_label():
    assert make_responses(items="a:d", weights=TABLE["w"][::-1]).weights.tolist() == [2, 1, 0, 3]


def test_groups_and_weights_in_a_file(tmp_path):
    (path := tmp_path / "exam.csv").write_text("g;w;q1\n" + "10;1,250;1\n9;2;0\n" * 4)
    data = read(path, group="g", weights="w")
    assert (data.design.groups, data.weights[:2].tolist(), data.weight_kind) == (
        ("9", "10"),
        [1.25, 2],
        "sampling",
    )


def test_unlinked_forms_are_reported():
    order = {"form": list("AABBCCD"), "position": [1, 2, 1, 2, 1, 2, 1], "item": list("abcdbce")}
    data = Responses.from_codes(
        [[1, 0, 3, 3, 3], [3, 3, 1, 0, 3], [3, 1, 0, 3, 3], [3, 3, 3, 3, 1]],
        Design.of("abcde", order=order),
        [0, 1, 2, 3],
    )
    (note,) = data.notes_on_design
    assert note.startswith("Booklet D shares no scored item with the rest (A, B, C).")
    assert note in data.summary()
    assert data.take([0, 1, 2]).notes_on_design == ()
    assert data.take([0, 1]).notes_on_design[0].startswith("Booklet B shares")


@pytest.mark.parametrize("order", [ORDER, None])
@pytest.mark.parametrize("unanswered", ["wrong", "skip", "model"])
def test_outcomes_and_csv_round_trip(tmp_path, order, unanswered):
    options = {
        "order": order,
        "unanswered": unanswered,
        "unscored": "a",
        "sections": {"p": "a,d", "q": "b,c"},
    }
    data = make_responses(**options, items="a:d", weights=[0.1, 1 / 3, 0, 7], group=["-1", "=x", _, "-1"])
    assert get_state(Responses(data.outcomes)) == get_state(data)
    assert get_state(Responses(data.outcomes.iloc[[3, 1]])) == get_state(data.take([3, 1]))
    data.to_csv(path := tmp_path / "out.csv")
    codes = {"not_presented": "", "omitted": 9, "not_reached": 6}
    assert get_state(
        read(path, form="form", group="group", weights="weight", **codes, **options)
    ) == get_state(data)


def test_outcomes_keep_positions_and_reject_renumbered_rows():
    outcomes = make_responses(weight_kind="sampling").outcomes
    data = Responses(outcomes[["d", "b"]])
    assert (data.design.forms[1].sections, data.weight_kind) == ((Section(0, (0, 1), (1, 4), 4),), "sampling")
    with pytest.raises(DataError, match="cannot be matched"):
        Responses(outcomes[::-1].reset_index(drop=True))


def test_take_and_from_codes():
    data = make_responses(unanswered="model", weights=None, items="a:d")
    assert get_state(Responses.from_codes(data.codes, data.design, data.form_of, data.group_of)) == get_state(
        data
    )
    subset = data.take(data.form_of == 1)
    assert (subset.design, subset.index.tolist(), abbreviate_outcomes(subset)) == (
        data.design,
        [0, 3],
        ["-no1", "-010"],
    )
    blank = Responses.from_codes([[2], [3]], Design.of("a", unanswered="model"))
    assert (blank.codes.tolist(), blank.absent.tolist()) == ([[2], [3]], [False, True])
    with pytest.raises(DataError, match="form_of needs an integer from 0 to 1"):
        Responses.from_codes(data.codes, data.design, [0, 1, 2, 0])
    with pytest.raises(DataError, match="at least one row"):
        data.take([4])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ORDER_CSV.replace(",", ";").replace("\n", "\r\n"),
        "Booklet plan\n\n" + ORDER_CSV.replace("\nB,1", "\n,,\nB,1") + ",,\n",
        ORDER_CSV.swapcase().replace(",", " , "),
        ORDER.astype({"position": float}).iloc[::-1, ::-1].assign(domain="algebra").to_csv(),
    ],
)
def test_order_file_dialects(tmp_path, text):
    (path := tmp_path / "order.csv").write_bytes(text.encode())
    data = make_responses(order=path)
    assert [form.sections for form in data.design.forms] == [form.sections for form in FORMS]
    assert data.form_of.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("columns", [["position", "item"], ["form", "position", "item"]])
def test_a_heading_that_is_spelled_like_its_values(tmp_path, columns):
    order = pd.DataFrame({"form": "A", "position": [3, 2, 1], "item": ["item1", "item2", "item3"]})
    order[columns].to_csv(tmp_path / "order.csv", index=False)
    assert Responses([[1, 0, 1]], order=tmp_path / "order.csv").design.forms[0].items == [2, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": list("BAAA")}, "Row 4 .* answer to d, .* booklet, A"),
        ({"form": list("BACB")}, "Row 3 .* booklet C, .* only A, B"),
        ({"form": ["B", _, "A", "B"]}, "Row 2 .* no booklet"),
        ({"form": None}, r"several booklets \(A, B\).*--form"),
        ({"form": "book"}, "--form.* names book"),
        ({"group": [1, 2]}, "--group.* 2 values, but there are 4"),
        ({"order": ORDER[1:]}, "no position for a"),
        ({"order": ORDER.assign(position=[1, 2, 2, 1, 2, 3])}, "position 2 more than once in booklet A"),
        ({"order": ORDER.assign(item=list("abcdcc"))}, "c more than once in booklet B"),
        ({"order": ORDER.assign(position=range(6))}, "Row 1 has the position 0"),
        ({"order": ORDER.assign(booklet=["A", _, _, "B", _, _])}, "Row 2 has no form"),
        ({"order": ORDER[["booklet", "item"]]}, "no column named position"),
        ({"order": ORDER[["position", "item"]]}, "Give it one named booklet"),
        ({"order": "nowhere.csv"}, "--order.* nowhere.csv: The file cannot be read"),
        ({"order": ORDER.assign(section="s"), "sections": {"s": "*"}}, "has a section column"),
        ({"sections": {"p": "a:c"}}, "no section for d"),
        ({"sections": {"p": "a:c", "q": "c:d"}}, "more than one section for c"),
        ({"sections": ["a", "b"]}, "--sections verbal="),
        ({"unscored": "z"}, "--unscored.* names z"),
        ({"unscored": "*"}, "Every item"),
        ({"weights": [1, -1, 1, 1]}, "row 2 .* is -1"),
        ({"weights": [1, 1, _, 1]}, "row 3 .* is blank"),
        ({"weights": ["1", "2", "3", "many"]}, "row 4 .* is many"),
        ({"weights": ["1", "2,500", "3", "4"]}, "row 2 .* decimals or thousands"),
        ({"weights": [0] * 4}, "Every weight is 0"),
        ({"weights": [1, 1.5, 1, 1], "weight_kind": "frequency"}, "row 2 .* is 1.5.*--weight-kind"),
        ({"weights": None, "weight_kind": "sampling"}, "needs weights"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(DataError, match=message):
        make_responses(items="a:d", **options)


def test_command_line_flags_match_the_options(tmp_path):
    TABLE.to_csv(exam := tmp_path / "exam.csv", index=False)
    (order := tmp_path / "order.csv").write_text(ORDER_CSV)
    results = []
    command = click.command("show")(data_options(lambda **options: results.append(read(exam, **options))))
    flags = "--form booklet --group lang --weights w --weight-kind sampling --unanswered model --unscored a "
    flags += "--constructed b --sections p=a,d --sections q=b:c --order"
    assert CliRunner().invoke(command, [*flags.split(), str(order)]).exit_code == 0
    options = {"unscored": "a", "constructed": "b", "sections": {"p": "a,d", "q": "b,c"}}
    assert get_state(results[0]) == get_state(
        make_responses(weight_kind="sampling", unanswered="model", **options)
    )
    assert "NAME=ITEMS" in CliRunner().invoke(command, ["--sections", "p"]).output


def test_timss_forms(data_directory):
    path, order = (
        data_directory / "real" / f"timss2007_rus_math_{subset}.csv" for subset in ("scored", "order")
    )
    data = read(path, form="booklet", order=order, omitted=9, not_reached=6, unanswered="model")
    raw = pd.read_csv(path)
    assert np.array_equal(data.codes, raw.iloc[:, 2:].replace({6: 2, 9: 2}).fillna(3))
    assert np.array_equal(data.form_of + 1, raw["booklet"])
    order_by_form = pd.read_csv(order).sort_values("position").groupby("booklet")["item"].agg(list)
    assert [[data.items[j] for j in form.items] for form in data.design.forms] == order_by_form.tolist()
    assert data.notes_on_design == ()


def test_pirls_groups_and_weights(data_directory):
    path = data_directory / "real" / "pirls2011_reader.csv"
    data, raw = read(path, group="country", weights="studwgt", omitted=9, items="-*Z"), pd.read_csv(path)
    assert (data.codes.shape, data.weight_kind) == ((3480, 33), "sampling")
    assert [data.design.groups[k] for k in data.group_of] == raw["country"].tolist()
    assert data.weights == pytest.approx(raw["studwgt"].to_numpy())
