"""The `progress` argument of long-running calls."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Never

lazy from tqdm import tqdm

type ProgressCallback = Callable[[str, float], object]  # (stage, fraction complete)
type Progress = bool | ProgressCallback | None

_BAR: dict[str, Any] = {"bar_format": "{desc:<18} {percentage:3.0f}%|{bar:40}| {elapsed}", "leave": False}


@contextmanager
def open_progress_callback(progress: Progress) -> Iterator[ProgressCallback | None]:
    """Yield the callback. If `progress` is None, a terminal shows a bar after 0.5 s; if True, at once."""
    show_bar = sys.stderr is not None and sys.stderr.isatty() if progress is None else progress
    bars: dict[str, tqdm[Never]] = {}

    def update_bar(stage: str, fraction: float) -> None:
        line = stage if stage.startswith("chain") else "chain 1"  # other stages use the first line
        if line not in bars:
            bar = tqdm(total=1.0, delay=0 if progress else 0.5, miniters=0, position=len(bars), **_BAR)
            bars[line] = stack.enter_context(bar)
        bars[line].set_description_str(stage, refresh=False)
        bars[line].update(fraction - bars[line].n)
        bars[line].update(0)  # tqdm does not redraw after a negative update, which added work causes

    with ExitStack() as stack:
        yield progress if callable(progress) else update_bar if show_bar else None
