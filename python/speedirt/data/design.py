"""The design of a test: its forms, separately timed sections and groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Self

from speedirt.data.limits import MAX_FORM_ITEMS
from speedirt.data.messages import BY_POSITION, ITEMS_HINT, TRANSPOSE_HINT, format_list, format_option
from speedirt.data.order import ItemPlacement, Order, make_column_order, read_order
from speedirt.data.selection import Items, select_names
from speedirt.data.table import DEFAULT_ENCODING
from speedirt.data.tokens import find_duplicates, to_label
from speedirt.errors import DataError

Sections = Mapping[str, Items] | None


@dataclass(frozen=True)
class Section:
    """One separately timed section of one form.

    Args:
        part: The section's index in `Design.sections`.
        items: The scored items in the order presented, as column indices of `Responses.codes`.
        positions: The position of each of those items, counted from 1 within the section.
        length: The number of positions as administered, including unscored items and gaps.
    """

    part: int
    items: tuple[int, ...]
    positions: tuple[int, ...]
    length: int


@dataclass(frozen=True)
class Form:
    """One form (booklet) of a test.

    Args:
        name: The form's name, or "" in a test with a single form.
        sections: Those of its sections that have a scored item.
    """

    name: str
    sections: tuple[Section, ...]

    @property
    def items(self) -> list[int]:
        """The column indices of the scored items, in the order presented."""
        return [item for section in self.sections for item in section.items]


@dataclass(frozen=True)
class Design:
    """The structure of a test, without responses. `Design.of` builds one, and `Responses.design` is one.

    A test without forms, sections or groups has one of each, named "".

    Args:
        items: The item names, in column order.
        forms: The forms (booklets), with each item's position.
        sections: The names of the separately timed sections.
        groups: The names of the groups. The first is the reference group.
        constructed: The names of the constructed-response items.
        unscored: The names of the items that keep their positions but enter no estimate.
        models_blanks: Whether an unanswered item is a third outcome.
        order_given: Whether the positions come from `order`, rather than from the column order.
    """

    items: tuple[str, ...]
    forms: tuple[Form, ...]
    sections: tuple[str, ...] = ("",)
    groups: tuple[str, ...] = ("",)
    constructed: tuple[str, ...] = ()
    unscored: tuple[str, ...] = ()
    models_blanks: bool = False
    order_given: bool = False

    @classmethod
    def of(
        cls,
        items: Iterable[str],
        *,
        order: object = None,
        sections: Sections = None,
        unscored: Items = None,
        constructed: Items = None,
        groups: Iterable[object] | None = None,
        unanswered: str | None = None,
    ) -> Design:
        """Build a design from item names, for simulation or for known parameters.

        Args:
            items: The item names, in test order unless `order` is given.
            order: A table or file with the columns position, item, and optionally section. One further
                column names the form.
            sections: The items of each separately timed section, by section name.
            unscored: Items that keep their positions but enter no estimate.
            constructed: Constructed-response items, which cannot be guessed.
            groups: The group names, with the reference group first.
            unanswered: "model" makes an unanswered item a third outcome.

        Returns:
            The design.

        Raises:
            DataError: If a name is repeated or unknown, or an item has no position or no section.

        Examples:
            >>> import speedirt as si
            >>> design = si.Design.of(["q1", "q2", "q3"], sections={"verbal": "q1:q2", "math": "q3"})
            >>> [section.positions for section in design.forms[0].sections]
            [(1, 2), (1,)]
        """
        names = [str(item) for item in items]
        if not names or find_duplicates(names):
            raise DataError("A design needs at least one item, and a unique name for each.")
        groups = groups.split(",") if isinstance(groups, str) else groups
        group_names = tuple(map(to_label, () if groups is None else groups)) or ("",)
        if duplicates := find_duplicates(group_names):
            raise DataError(f"{format_option('groups')} names {format_list(duplicates)} more than once.")
        item_order = (
            make_column_order({"": names})
            if order is None
            else read_order(order, names, None, DEFAULT_ENCODING)
        )
        design = build_design(names, names, item_order, sections)
        return complete_design(design, names, unscored, constructed, group_names, unanswered)

    def on(self, items: Sequence[str]) -> Self:
        """Restrict the design to some of its items.

        Args:
            items: The names of the items to keep, in their new column order.

        Returns:
            A design in which those items keep their positions, and the sections their lengths.

        Raises:
            DataError: If an item is not in the design.

        Examples:
            >>> import speedirt as si
            >>> section = si.Design.of(["q1", "q2", "q3"]).on(["q1", "q3"]).forms[0].sections[0]
            >>> section.positions, section.length
            ((1, 3), 3)
        """
        if unknown := sorted(set(items) - set(self.items)):
            raise DataError(f"The design has no position for {format_list(unknown)}. {ITEMS_HINT}")
        columns = {item: j for j, item in enumerate(items) if item not in self.unscored}

        def restrict_section(section: Section) -> Section:
            pairs = zip(section.positions, (self.items[j] for j in section.items), strict=True)
            kept = {position: columns[name] for position, name in pairs if name in columns}
            return replace(section, items=tuple(kept.values()), positions=tuple(kept))

        forms = (
            Form(f.name, tuple(s for s in map(restrict_section, f.sections) if s.items)) for f in self.forms
        )
        return replace(
            self,
            items=tuple(items),
            forms=tuple(forms),
            constructed=_keep_items(items, self.constructed),
            unscored=_keep_items(items, self.unscored),
        )


def build_design(
    items: Sequence[str], column_names: Sequence[str], order: Order, sections: Sections
) -> Design:
    """Build the forms and sections, unscored items included. Ranges in `sections` follow `column_names`."""
    ordered_items, option = order.items, format_option("order")
    extra_items = _drop_items(ordered_items, column_names)
    if order.is_explicit and (missing := _drop_items(items, ordered_items)):
        extra_note = f", and names {format_list(extra_items)}, which are not among the items"
        raise DataError(
            f"{option} has no position for {format_list(missing)}{extra_note if extra_items else ''}. "
            f"Add any that are items. {ITEMS_HINT} If the columns are positions, give {BY_POSITION}."
        )
    section_names, placements = order.sections or ("",), order.forms
    if sections is not None:
        if order.sections:
            raise DataError(f"{option} has a section column, so omit {format_option('sections')}.")
        all_items = list(dict.fromkeys([*items, *ordered_items]))
        section_names, section_by_item = _assign_sections(sections, all_items, [*column_names, *extra_items])
        placements = {
            name: [each._replace(section=section_by_item[each.item]) for each in form]
            for name, form in placements.items()
        }
    columns = {item: j for j, item in enumerate(items)}
    forms = tuple(_build_form(name, form, section_names, columns) for name, form in placements.items())
    return Design(tuple(items), forms, section_names, order_given=order.is_explicit)


def complete_design(
    design: Design,
    column_names: Sequence[str],
    unscored: Items,
    constructed: Items,
    groups: tuple[str, ...],
    unanswered: str | None,
) -> Design:
    """Apply the options that do not affect positions, and remove the unscored items from the sections."""
    if unanswered not in (None, "wrong", "skip", "model"):
        raise DataError(
            f'{format_option("unanswered")} must be "wrong", "skip" or "model", not {unanswered!r}.'
        )
    constructed_items = [*design.constructed, *select_names(constructed, column_names, "constructed")]
    unscored_items = [*design.unscored, *select_names(unscored, column_names, "unscored")]
    design = replace(
        design,
        groups=groups,
        constructed=_keep_items(design.items, constructed_items),
        unscored=_keep_items(design.items, unscored_items),
        models_blanks=unanswered == "model",
    )
    if design.unscored == design.items:
        raise DataError(f"Every item is in {format_option('unscored')}. At least one must be scored.")
    design = design.on(design.items) if design.unscored else design
    if (length := max(len(form.items) for form in design.forms)) > MAX_FORM_ITEMS:
        raise DataError(f"The test has {length} items, and the limit is {MAX_FORM_ITEMS}. {TRANSPOSE_HINT}")
    return design


def _keep_items(items: Iterable[str], included: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(set(included).__contains__, items))


def _drop_items(items: Iterable[str], excluded: Iterable[str]) -> list[str]:
    return list(filterfalse(set(excluded).__contains__, items))


def _assign_sections(
    sections: Sections, items: list[str], column_names: list[str]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the section names, and each item's section."""
    names = tuple(str(name).strip() for name in sections) if isinstance(sections, Mapping) else ()
    if not sections or not names or not all(names) or find_duplicates(names):
        raise DataError(
            'Give each section a unique name and its items, as in sections={"verbal": "q1:q20", ...} '
            "(--sections verbal=q1:q20 --sections ...)."
        )
    members = {
        name: _keep_items(items, select_names(terms, column_names, "sections"))
        for name, terms in zip(names, sections.values(), strict=True)
    }
    section_by_item = {item: name for name in names for item in members[name]}
    errors = {
        "has no items in": [name for name in names if not members[name]],
        "has more than one section for": find_duplicates(item for name in names for item in members[name]),
        "has no section for": _drop_items(items, section_by_item),
    }
    for error, invalid in errors.items():
        if invalid:
            raise DataError(
                f"{format_option('sections')} {error} {format_list(invalid)}. Put every item in one section."
            )
    return names, section_by_item


def _build_form(
    name: str, placements: list[ItemPlacement], section_names: tuple[str, ...], columns: dict[str, int]
) -> Form:
    """The positions of `placements` either continue through the form or restart in each section."""
    restarts = len({each.section for each in placements if each.position == 1}) > 1
    positions = (f"position {p.position}" + (f" of {p.section}" if restarts else "") for p in placements)
    if duplicates := find_duplicates(each.item for each in placements) or find_duplicates(positions):
        hint = f" If there are several booklets, name their column with {format_option('form')}."
        raise DataError(
            f"{format_option('order')} has {format_list(duplicates)} more than once"
            f"{f' in booklet {name}' if name else ''}. Give each item of a booklet one unique position."
            + ("" if name else hint)
        )
    lengths: dict[str, int] = defaultdict(int)
    items: dict[str, dict[int, int]] = defaultdict(dict)  # by section, then by position within it
    previous = 0
    for position, item, section, _ in placements:
        # If positions continue, a gap belongs to the section of the next item.
        lengths[section] = position if restarts else lengths[section] + position - previous
        previous = position
        if item in columns:
            items[section][lengths[section]] = columns[item]
    used = ((index, section) for index, section in enumerate(section_names) if section in items)
    sections = (Section(k, tuple(items[s].values()), tuple(items[s]), lengths[s]) for k, s in used)
    return Form(name, tuple(sections))
