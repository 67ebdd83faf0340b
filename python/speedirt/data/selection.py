"""The syntax of `items` and similar options: names, ranges "first:last", patterns, and exclusions "-name"."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from speedirt.data.messages import format_list, format_option
from speedirt.data.tokens import is_list, match_spelling
from speedirt.errors import DataError

Items = str | Iterable[object] | None


def select_names(items: Items, names: Sequence[str], option: str) -> list[str]:
    """Return the `names` that `items` selects. Errors name `option` as its source."""
    return [names[k] for k in select_indices(split_terms(items, names), names, option, range(len(names)))]


def split_terms(items: Items, names: Sequence[str]) -> list[str]:
    if items is None:
        return []
    if not is_list(items):
        items = [items] if items in names else str(items).split(",")
    return [term for item in items if (term := str(item).strip())]


def find_column(name: str, names: Sequence[str], option: str) -> int:
    if (name := name if name in names else match_spelling([name], names)[0]) not in names:
        raise DataError(
            f"{format_option(option)} names {name}, which is not among the columns: {format_list(names)}."
        )
    return names.index(name)


def is_exclusion(term: str, names: Sequence[str]) -> bool:
    return term.startswith("-") and term not in names


def select_indices(terms: list[str], names: Sequence[str], option: str, default: Iterable[int]) -> list[int]:
    """Apply the terms in order. If the first is an exclusion, the selection starts as `default`."""
    selected = list(default) if terms and is_exclusion(terms[0], names) else []
    for term in terms:
        if is_exclusion(term, names):
            excluded = set(_match_term(term[1:].strip(), names, option))
            selected = [k for k in selected if k not in excluded]
        else:
            selected += _match_term(term, names, option)
    return selected


def _match_term(term: str, names: Sequence[str], option: str) -> list[int]:
    if term in names:
        return [k for k, name in enumerate(names) if name == term]
    if ":" in term:
        first, last = (find_column(end.strip(), names, option) for end in term.split(":", 1))
        if first > last:
            raise DataError(f"The range {term} in {format_option(option)} is against the order of columns.")
        return list(range(first, last + 1))
    matches = [k for k, name in enumerate(names) if fnmatchcase(name, term)]
    return matches or [find_column(term, names, option)]
