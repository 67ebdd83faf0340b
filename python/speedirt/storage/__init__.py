"""Saved results. docs/saving.md defines the format, and every later release must open what this writes."""

from typing import Any

from speedirt.data.readers.base import FilePath
from speedirt.results import Calibration
from speedirt.storage.archive import open_archive, write_archive
from speedirt.storage.results import decode_result, encode_result
lazy from speedirt.analysis import Analysis
lazy from speedirt.storage.analysis import decode_analysis, encode_analysis

__all__ = ["load", "save"]


def save(result: Calibration | Analysis, path: FilePath) -> None:
    """Write `result`. An existing file at `path` is replaced only once the new one is complete."""
    write_archive(encode_result(result) if isinstance(result, Calibration) else encode_analysis(result), path)


def load(path: FilePath) -> Any:
    """Load a saved result. Nothing in the file is executed.

    Args:
        path: A file that `save` wrote, in this release or an earlier one.

    Returns:
        The `Calibration`, `Fit`, `Posterior` or `Analysis`.

    Raises:
        DataError: If the file is damaged, is not a saved result, or needs a later release.

    Examples:
        >>> import tempfile
        >>> import speedirt as si
        >>> known = si.Logistic("1pl").at(difficulty=[-1, 0, 1], theta_var=1)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     known.save(f"{directory}/known.speedirt")
        ...     si.load(f"{directory}/known.speedirt").items.equals(known.items)
        True
    """
    with open_archive(path) as record:
        return decode_analysis(record) if record.get("kind", str) == "analysis" else decode_result(record)
