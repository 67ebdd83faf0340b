"""The summary of a result, rendered as text or as HTML for a notebook."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd


def _format_number(value: float) -> str:
    return f"{round(value, 3) + 0.0:.3f}" if abs(value) < 1e6 else f"{value:.2g}"  # + 0.0 removes a sign of 0


def _wrap_text(sentence: str, prefix: str = "") -> str:
    return textwrap.fill(sentence, 100, initial_indent=prefix, subsequent_indent="  ")


@dataclass(frozen=True)
class ResultSummary:
    """A headline, warnings, sentences and titled tables, in the order in which they are shown."""

    headline: str
    problems: Sequence[str]
    facts: Sequence[str]
    tables: Mapping[str, pd.DataFrame]

    def _list_tables(self) -> list[pd.DataFrame]:
        return [table.rename_axis(index=None, columns=title) for title, table in self.tables.items()]

    def to_text(self) -> str:
        """Render the summary for a terminal."""
        blocks = ["\n".join([self.headline, *(_wrap_text(problem, "- ") for problem in self.problems)])]
        blocks += ["\n".join(map(_wrap_text, self.facts))] if self.facts else []
        blocks += [table.to_string(float_format=_format_number, na_rep="-") for table in self._list_tables()]
        return "\n\n".join(blocks)

    def to_html(self) -> str:
        """Render the summary as an HTML fragment."""
        blocks = [f"<p><strong>{escape(self.headline)}</strong></p>"]
        if self.problems:
            blocks.append(f"<ul>{''.join(f'<li>{escape(problem)}</li>' for problem in self.problems)}</ul>")
        blocks += [f"<p>{'<br>'.join(map(escape, self.facts))}</p>"] if self.facts else []
        blocks += [t.to_html(float_format=_format_number, na_rep="-", border=0) for t in self._list_tables()]
        # Without these classes, notebooks would render an item named $a$ as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


class Displayable(ABC):
    """A result that is displayed as its summary, in a terminal and in a notebook."""

    @abstractmethod
    def _make_summary(self) -> ResultSummary: ...

    def __repr__(self) -> str:
        return self._make_summary().to_text()

    def _repr_html_(self) -> str:
        return self._make_summary().to_html()
