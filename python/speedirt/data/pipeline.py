"""The steps from a table to scored responses, in the order in which `Responses` calls them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from speedirt.data.answer_strings import find_string_column, split_strings
from speedirt.data.arrays import ByteArray, Indices
from speedirt.data.codes import NOT_PRESENTED
from speedirt.data.design import Design, Sections, build_design
from speedirt.data.forms import infer_order, mark_not_presented, match_forms
from speedirt.data.key import parse_rules
from speedirt.data.labels import Labels
from speedirt.data.layout import Roles, check_item_names, find_id_column, find_layout, list_metadata_columns
from speedirt.data.long_format import find_long_columns, pivot_responses
from speedirt.data.messages import BY_POSITION, format_count, format_list, format_option
from speedirt.data.metadata import ExamineeMetadata, get_role_labels, get_role_values, parse_weights
from speedirt.data.missing import check_blank_pattern, find_absent, infer_not_reached
from speedirt.data.order import read_order
from speedirt.data.positions import convert_positions, has_position_columns
from speedirt.data.scoring import ScoredItems, StatusByToken, score_columns
from speedirt.data.selection import Items
from speedirt.data.summary import describe_layout
from speedirt.data.table import Table, as_table
from speedirt.errors import DataError

Inherited = tuple[Design, ExamineeMetadata] | None  # from a table that `Responses.outcomes` made


@dataclass(frozen=True)
class WideInput:
    """A table, and the options that reshaping it can change."""

    table: Table
    id: object
    form: object
    order: object


def reshape_input(source: WideInput, items: Items, roles: Roles, long: object, answers: object) -> WideInput:
    """Convert long format or answer strings to a row for each examinee and a column for each item."""
    table = source.table
    levels = table.frame.index.names
    has_index_columns = table.header and any(levels) and set(levels).isdisjoint(table.header)
    head = as_table(table.frame.iloc[:1].reset_index()) if has_index_columns else table
    if answers is None and (columns := find_long_columns(head.header, head.names, long, source.id)):
        table = as_table(table.frame.reset_index()) if has_index_columns else table
        table, order, forms = pivot_responses(table, columns, roles, source.order is not None)
        form = source.form if forms is None else forms
        return WideInput(table, table.names[0], form, source.order if order is None else order)
    if (column := find_string_column(table, answers, source.id, items, roles)) is None:
        return source
    id_column = find_id_column(table, source.id, [table.names[column]], roles)
    id_column = None if id_column == column else id_column
    table = split_strings(table, column, list_metadata_columns(table, id_column, roles), answers is not None)
    return replace(source, table=table, id=source.id if id_column is None else table.names[0])


class ItemTable:
    """A table whose items have been identified and encoded. Its methods are the remaining steps."""

    def __init__(
        self,
        wide: WideInput,
        items: Items,
        roles: Roles,
        by_position: bool,
        sections: Sections,
        declared: StatusByToken,
    ) -> None:
        self.table = table = wide.table
        self.roles, self.sections, self.declared = roles, sections, declared
        layout = find_layout(table, wide.id, items, roles)
        columns = [table.encode_item(column, name) for name, column in layout.items.items()]
        self.notes = [*table.notes, *describe_layout(layout)]
        self.forms = get_role_labels(table, layout, "form", wide.form)
        form = wide.form if isinstance(wide.form, str) else self.forms is not None
        order = None if wide.order is None else read_order(wide.order, layout.names, form, table.encoding)
        if by_position or (order and has_position_columns(layout, order)):
            if order is None:
                raise DataError(f"{BY_POSITION} needs {format_option('order')}, with each position's item.")
            item_count = format_count(len(order.items), "item")
            self.notes.append(f"The columns are positions, and {item_count} fill them.")
            layout, columns = convert_positions(layout, columns, order, self.forms, declared)
        self.layout, self.columns, self.order = layout, columns, order
        self.design = build_design(list(layout.items), layout.names, order, sections) if order else None

    def score_items(self, key: object, cut: object, has_only_items: bool) -> ScoredItems:
        """Score the items. The result's notes include those of the earlier steps."""
        layout, order = self.layout, self.order
        rules = parse_rules(key, cut, layout, self.columns, order, self.table.encoding)
        if not (layout.has_explicit_items or has_only_items):
            check_item_names(layout.items, rules.keyed_names)
        scored = score_columns(self.columns, rules, self.declared, self.forms)
        notes = self.notes + scored.notes
        if rules.keyed_names - set(layout.items) and not layout.has_item_names:
            notes.append("The columns have no names, so they were matched to the key in order.")
        if order and (unused := [item for item in order.items if item not in layout.items]):
            notes.append(f"In the order only, where they keep their positions: {format_list(unused)}.")
        return replace(scored, notes=notes)

    def assign_forms(self, statuses: ByteArray, inherited: Inherited) -> tuple[Design, Indices]:
        """Return the forms and sections, and each examinee's form index."""
        if inherited and self.forms is None and self.order is None and self.sections is None:
            return inherited[0], inherited[1].form_of
        names, column_names = list(self.layout.items), self.layout.names
        design = self.design or build_design(
            names, column_names, infer_order(statuses, names, self.forms), self.sections
        )
        return design, match_forms(statuses, design, self.forms)

    def classify_blanks(
        self, scored: ScoredItems, design: Design, form_indices: Indices, are_declared: bool
    ) -> None:
        """Relabel omitted cells as not presented or not reached, in place."""
        mark_not_presented(scored.statuses, design, form_indices)
        is_absent = find_absent(scored.statuses)
        if not are_declared and self.forms is None:
            check_blank_pattern(self.columns, is_absent, design, self.table.file_rows)
        scored.statuses[:, np.flatnonzero(is_absent)] = NOT_PRESENTED
        if not scored.has_not_reached_code:
            infer_not_reached(scored.statuses, design, form_indices)

    def collect_metadata(
        self, form_indices: Indices, weight_kind: str | None, inherited: Inherited
    ) -> tuple[ExamineeMetadata, tuple[str, ...]]:
        """Return the examinees' metadata and the group names."""
        table, layout = self.table, self.layout
        groups = get_role_labels(table, layout, "group", self.roles["group"])
        weight_values = get_role_values(table, layout, "weights", self.roles["weights"])
        if inherited:
            design, metadata = inherited
            groups = groups or Labels(design.groups, metadata.group_of)
            if weight_values is None and metadata.weights is not None:
                weight_values, weight_kind = pd.Series(metadata.weights), weight_kind or metadata.weight_kind
        groups = groups or Labels.make_blank(len(form_indices))
        weights, weight_kind = parse_weights(weight_values, weight_kind, table.separator)
        metadata = ExamineeMetadata(layout.index, form_indices, groups.indices, weights, weight_kind)
        return metadata, groups.names
