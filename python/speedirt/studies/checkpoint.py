"""The finished replications of a study, in an SQLite file. A killed process leaves it consistent."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np

from speedirt.data.readers.base import FilePath
from speedirt.errors import DataError
from speedirt.studies.replication import STATISTICS, RunKey, RunResult

VERSION = 1  # of the format, and of the way in which seeds are derived
_APPLICATION_ID = int.from_bytes(b"sIRT")
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    CREATE TABLE definitions (kind TEXT, name TEXT, value TEXT, PRIMARY KEY (kind, name));
    CREATE TABLE outcomes (
        truth TEXT, examinees INTEGER, model TEXT, replication INTEGER, facts TEXT, estimates BLOB,
        PRIMARY KEY (truth, examinees, model, replication)
    );
    COMMIT;
"""


class Checkpoint:
    """An open checkpoint. An empty database is given the schema."""

    def __init__(self, connection: sqlite3.Connection, path: str) -> None:
        self._connection = connection
        self._path = path
        queries = "PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master"
        application_id, version, table_count = (connection.execute(query).fetchone()[0] for query in queries)
        if not (application_id or table_count):
            connection.executescript(_SCHEMA)
        elif application_id != _APPLICATION_ID:
            raise DataError(f"{path} is not a study's checkpoint, and was not modified. Give another path.")
        elif version != VERSION:
            raise DataError(
                f"{path} has format version {version}, and this speedirt reads version {VERSION}. "
                "Finish the study with the release that began it, or give another path."
            )

    def read_definitions(self, kind: str) -> dict[str, str]:
        return dict(self._connection.execute("SELECT name, value FROM definitions WHERE kind = ?", [kind]))

    def register_definitions(self, definitions: Mapping[str, Mapping[str, str]]) -> None:
        """Store the definitions, by kind and name. Names may be added or removed, but not redefined."""
        for kind, current in definitions.items():
            stored = self.read_definitions(kind)
            changed = [name for name in current if stored.get(name, current[name]) != current[name]]
            if changed or (stored and not stored.keys() & current.keys()):
                reason = f"the {kind} {changed[0]!r} differs" if changed else f"they share no {kind}"
                raise DataError(
                    f"{self._path} belongs to a different study: {reason}. "
                    "Restore what has changed, or give checkpoint another path."
                )
        rows = [
            (kind, *definition) for kind, current in definitions.items() for definition in current.items()
        ]
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO definitions VALUES (?, ?, ?)", rows)

    def read_results(self) -> dict[RunKey, RunResult]:
        results = {}
        try:
            for *key, fields, blob in self._connection.execute("SELECT * FROM outcomes"):
                estimates = np.frombuffer(blob, "<f8").reshape(-1, len(STATISTICS))
                results[RunKey(*key)] = RunResult(**json.loads(fields), estimates=estimates)
        except (ValueError, TypeError) as error:
            raise sqlite3.DatabaseError(f"a replication is damaged: {error}") from error
        return results

    def write_results(self, results: Mapping[RunKey, RunResult]) -> None:
        """Store the runs that did not fail. Failed ones are retried when the study resumes."""
        rows = []
        for key, result in results.items():
            fields = dict(vars(result))
            estimates = fields.pop("estimates").astype("<f8").tobytes()
            rows += [] if result.error else [(*key, json.dumps(fields), estimates)]
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, ?, ?, ?)", rows)


@contextmanager
def open_checkpoint(path: FilePath | None) -> Iterator[Checkpoint]:
    """Open or create the checkpoint at `path`, or a temporary one if it is None."""
    name = "" if path is None else os.fspath(path)
    try:
        with closing(sqlite3.connect("" if path is None else os.path.abspath(name))) as connection:
            yield Checkpoint(connection, name)
    except sqlite3.DatabaseError as error:
        raise DataError(f"{name} is not a usable checkpoint ({error}). Give another path.") from error
