"""Scored responses: the data that every model takes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from speedirt.data.arrays import ByteArray, Indices, Mask
from speedirt.data.codes import NOT_PRESENTED, NOT_REACHED, OMITTED, ResponseStatus, to_codes, to_statuses
from speedirt.data.design import Design, Sections, complete_design
from speedirt.data.export import write_responses
from speedirt.data.forms import describe_unlinked_forms, mark_not_presented
from speedirt.data.limits import check_size
from speedirt.data.messages import format_count
from speedirt.data.metadata import ExamineeMetadata, OutcomeSource, Weights, as_indices
from speedirt.data.missing import find_absent, infer_not_reached
from speedirt.data.pipeline import ItemTable, WideInput, reshape_input
from speedirt.data.readers.base import FilePath
from speedirt.data.scoring import parse_declared_codes
from speedirt.data.selection import Items
from speedirt.data.summary import describe_design, describe_statuses
from speedirt.data.table import as_table
from speedirt.data.tokens import BLANK
from speedirt.errors import DataError

_OUTCOME_DTYPE = pd.CategoricalDtype([status.name.lower() for status in ResponseStatus])


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Responses:
    """The scored responses of examinees (rows) to items (columns, in test order). Immutable.

    Args:
        table: A pandas, polars or Arrow table, an array, or nested lists. NaN, None, "" and "NA" are blank.
        id: The column of examinee IDs. By default it is detected from its name or its values.
        items: The item columns: a list, or one string of names, ranges "first:last" and patterns "q*".
            A term with a minus, such as "-*Z", excludes columns.
        answers: The column that holds each examinee's answers as one string, if it is not detected.
        long: In a table with a row for each response, the columns of examinee, item, response and
            optionally position, if they are not detected.
        key: The right answers: a file with the columns item and key, a mapping, a sequence, a string such
            as "ADCB", or one value for all items. A list as an item's answer gives alternatives.
        cut: Scores strictly above this are right: one number, a sequence, a mapping, or "q1:q5=7.5,q6=1".
        wrong: The code or codes of invalid answers, such as a double mark.
        omitted: The code or codes of omitted items. A blank is omitted unless "" is declared otherwise.
        not_reached: The code or codes of items not reached. By default they are inferred.
        not_presented: The code or codes of items not presented.
        unanswered: Omitted and not-reached cells are scored "wrong" (the default), excluded with "skip", or
            a third outcome with "model".
        form: Each examinee's form (booklet): a column name, or a value for each row.
        order: A table or file with the form column, position, item, and optionally section and key.
        by_position: Whether the columns are positions, whose items `order` gives for each form.
        sections: The items of each separately timed section, by section name.
        unscored: Items that keep their positions but enter no estimate, written as for `items`.
        constructed: Constructed-response items, which cannot be guessed, written as for `items`.
        group: Each examinee's group: a column name, or a value for each row.
        weights: Each examinee's weight: a column name, or a value for each row.
        weight_kind: "frequency" or "sampling". By default, weights are frequencies if all are integers.

    Attributes:
        items: The item names, including unscored ones.
        index: A label for each row: the IDs, or the table's own index.
        codes: The likelihood's codes, examinees x items: 0 wrong, 1 right, 2 modelled blank, 3 excluded.
        statuses: Items x examinees: 0 wrong, 1 right, 2 omitted, 3 not presented, 4 not reached.
        absent: Whether each row has no answers. Such rows change no estimate.
        unanswered: "wrong", "skip" or "model".
        named_items: False if the item names were generated.
        design: The forms, sections and groups.
        form_of: Each row's index in `design.forms`.
        group_of: Each row's index in `design.groups`.
        weights: Each row's weight, or None.
        weight_kind: "frequency", "sampling", or None without weights.
        notes: The lines of the summary on how the input was read and scored.
        notes_on_design: Warnings about the design, such as forms that share no item.

    Raises:
        DataError: If the table is invalid or ambiguous. The message names the option that resolves it.

    Examples:
        >>> import speedirt as si
        >>> table = {"id": ["ann", "bo"], "q1": ["A", "B"], "q2": ["C", None]}
        >>> data = si.Responses(table, key="AC", unanswered="skip")
        >>> data.codes.tolist()
        [[1, 1], [0, 3]]
        >>> data.outcomes.loc["bo"].tolist()
        ['wrong', 'omitted']
    """

    items: tuple[str, ...]
    index: pd.Index
    codes: ByteArray
    statuses: ByteArray
    absent: Mask
    unanswered: str
    named_items: bool
    design: Design
    form_of: Indices
    group_of: Indices
    weights: Weights | None
    weight_kind: str | None
    notes: tuple[str, ...]
    notes_on_design: tuple[str, ...]

    def __init__(
        self,
        table: object,
        *,
        id: str | None = None,
        items: Items = None,
        answers: str | None = None,
        long: Items = None,
        key: object = None,
        cut: object = None,
        wrong: object = None,
        omitted: object = None,
        not_reached: object = None,
        not_presented: object = None,
        unanswered: str | None = None,
        form: object = None,
        order: object = None,
        by_position: bool = False,
        sections: Sections = None,
        unscored: Items = None,
        constructed: Items = None,
        group: object = None,
        weights: object = None,
        weight_kind: str | None = None,
    ) -> None:
        source = as_table(table)
        is_outcome = [isinstance(t, pd.CategoricalDtype) and t == _OUTCOME_DTYPE for t in source.frame.dtypes]
        attrs = source.frame.attrs if any(is_outcome) else {}
        unanswered = unanswered or attrs.get("unanswered")
        declared = parse_declared_codes(
            wrong=wrong, omitted=omitted, not_reached=not_reached, not_presented=not_presented
        )
        roles = {"form": form, "group": group, "weights": weights}
        wide = reshape_input(WideInput(source, id, form, order), items, roles, long, answers)
        item_table = ItemTable(wide, items, roles, by_position, sections, declared)
        layout = item_table.layout
        scored = item_table.score_items(key, cut, all(is_outcome))
        inherited = attrs["design"].align_with(layout, scored.statuses) if "design" in attrs else None
        design, form_indices = item_table.assign_forms(scored.statuses, inherited)
        has_blank_code = BLANK in declared or NOT_PRESENTED in declared.values()
        are_blanks_declared = has_blank_code or unanswered is not None or order is not None
        item_table.classify_blanks(scored, design, form_indices, are_blanks_declared)
        metadata, groups = item_table.collect_metadata(form_indices, weight_kind, inherited)
        if inherited:
            design = replace(design, unscored=inherited[0].unscored, constructed=inherited[0].constructed)
        design = complete_design(design, layout.names, unscored, constructed, groups, unanswered)
        unanswered = unanswered or "wrong"
        data = self.from_statuses(
            scored.statuses, design, metadata, unanswered, layout.has_item_names, scored.notes
        )
        self.__setstate__(vars(data))

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        design: Design | Iterable[str],
        form_of: ArrayLike | None = None,
        group_of: ArrayLike | None = None,
    ) -> Self:
        """Build responses from the likelihood's codes.

        Args:
            codes: Examinees x items: 0 wrong, 1 right, 3 not presented, and 2 for a blank if the design
                models blanks.
            design: A design, or the item names in test order.
            form_of: Each row's index in `design.forms`. The default is 0.
            group_of: Each row's index in `design.groups`. The default is 0.

        Returns:
            Responses whose rows are numbered from 0.

        Raises:
            DataError: If a shape, code or index is invalid, or a row has an answer outside its form.

        Examples:
            >>> import speedirt as si
            >>> si.Responses.from_codes([[1, 0], [3, 3]], ["q1", "q2"]).absent.tolist()
            [False, True]
        """
        design = design if isinstance(design, Design) else Design.of(design)
        codes = np.asarray(codes)
        check_size(len(codes) if codes.ndim else 0, len(design.items))
        statuses = to_statuses(codes, len(design.items), design.models_blanks)
        metadata = ExamineeMetadata(
            pd.RangeIndex(len(codes)),
            as_indices(form_of, len(codes), len(design.forms), "form_of"),
            as_indices(group_of, len(codes), len(design.groups), "group_of"),
        )
        mark_not_presented(statuses, design, metadata.form_of)
        if design.models_blanks:
            infer_not_reached(statuses, design, metadata.form_of)
            # A row of modelled blanks is not absent, even if its sections are too short to infer not reached.
            np.putmask(statuses, (statuses == OMITTED) & find_absent(statuses), NOT_REACHED)
        return cls.from_statuses(statuses, design, metadata, "model" if design.models_blanks else "wrong")

    @classmethod
    def from_statuses(
        cls,
        statuses: ByteArray,
        design: Design,
        metadata: ExamineeMetadata,
        unanswered: str,
        named_items: bool = True,
        notes: Iterable[str] = (),
    ) -> Self:
        """Assemble responses from the attributes of other responses, without validation.

        Args:
            statuses: Items x examinees, as in `statuses`. The array is not copied, and becomes read-only.
            design: The design, with an item for each row of `statuses`.
            metadata: Each examinee's label, form, group and weight.
            unanswered: "wrong", "skip" or "model".
            named_items: False if the item names were generated.
            notes: Lines for the summary.

        Returns:
            Responses whose other attributes are derived from these.
        """
        absent = find_absent(statuses)
        is_counted = ~absent if metadata.weights is None else ~absent & (metadata.weights > 0)
        warnings = describe_unlinked_forms(design, metadata.form_of[is_counted]) if design.forms[1:] else ()
        data = cls.__new__(cls)
        data.__setstate__(
            {
                **vars(metadata),
                "items": design.items,
                "index": metadata.index.copy(),
                "codes": to_codes(statuses, unanswered, np.isin(design.items, design.unscored)),
                "statuses": statuses,
                "absent": absent,
                "unanswered": unanswered,
                "named_items": named_items,
                "design": design,
                "notes": tuple(notes),
                "notes_on_design": warnings,
            }
        )
        return data

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickling makes arrays writeable.
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(state)

    def take(self, rows: ArrayLike | slice) -> Self:
        """Select examinees.

        Args:
            rows: Row indices from 0, a slice, or a boolean mask.

        Returns:
            The responses of those rows, with the same design.

        Raises:
            DataError: If `rows` selects nothing or is out of range.

        Examples:
            >>> import speedirt as si
            >>> si.Responses([[1, 0], [0, 1], [1, 1]]).take([2, 0]).codes.tolist()
            [[1, 1], [1, 0]]
        """
        try:
            indices = np.arange(self.n_examinees)[rows if isinstance(rows, slice) else np.asarray(rows)]
        except IndexError:
            indices = np.arange(0)
        if indices.ndim != 1 or not indices.size:
            raise DataError(f"take needs at least one row: a mask, or indices below {self.n_examinees}.")
        statuses, metadata = self.statuses.take(indices, axis=1), self.metadata.take(indices)
        return self.from_statuses(
            statuses, self.design, metadata, self.unanswered, self.named_items, self.notes
        )

    @property
    def metadata(self) -> ExamineeMetadata:
        """`index`, `form_of`, `group_of`, `weights` and `weight_kind` as one object, for `from_statuses`."""
        return ExamineeMetadata(self.index, self.form_of, self.group_of, self.weights, self.weight_kind)

    @property
    def n_examinees(self) -> int:
        """The number of rows, including absent examinees."""
        return len(self.index)

    @property
    def n_items(self) -> int:
        """The number of items, including unscored ones."""
        return len(self.items)

    @property
    def outcomes(self) -> pd.DataFrame:
        """Each cell as right, wrong, omitted, not_reached or not_presented. `Responses` reads this back."""
        columns = (pd.Categorical.from_codes(x.astype(np.int8), dtype=_OUTCOME_DTYPE) for x in self.statuses)
        frame = pd.DataFrame(dict(zip(self.items, columns, strict=True)), index=self.index.copy())
        frame.attrs["unanswered"] = self.unanswered
        if self.design != Design.of(self.items, unanswered=self.unanswered) or self.weights is not None:
            frame.attrs["design"] = OutcomeSource(self.design, self.metadata, self.statuses)
        return frame

    def summary(self) -> str:
        """Describe what was read and how it was scored. `print` shows the same text.

        Returns:
            One sentence on each line.

        Examples:
            >>> import speedirt as si
            >>> print(si.Responses([[1, 0], [0, 1]]).summary())
            2 examinees, 2 items (item1 to item2).
            Scored 2 items as given, 1 right and 0 wrong.
        """
        lines = [
            f"{format_count(self.n_examinees, 'examinee')}, {format_count(self.n_items, 'item')} "
            f"({self.items[0]} to {self.items[-1]}).",
            *self.notes,
            *describe_design(self.design, self.metadata),
            *self.notes_on_design,
            *describe_statuses(self.statuses, self.design, int(self.absent.sum()), self.unanswered),
        ]
        return "\n".join(lines)

    __repr__ = summary

    def to_csv(self, path: FilePath) -> None:
        """Write the scored responses, with any IDs, forms, groups and weights.

        A cell is 1, 0, or empty if it is excluded. A modelled blank is 9 (omitted) or 6 (not reached).

        Args:
            path: The output file, which is replaced atomically.
        """
        write_responses(path, self.statuses, self.design, self.metadata, self.unanswered)


def as_responses(data: object) -> Responses:
    """Convert a table of 0 and 1 to `Responses`.

    Args:
        data: `Responses`, or a table that it accepts with no options.

    Returns:
        `data` itself if it is `Responses`, and otherwise `Responses(data)`.
    """
    return data if isinstance(data, Responses) else Responses(data)
