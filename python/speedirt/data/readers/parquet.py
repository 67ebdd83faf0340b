"""The reader of Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from speedirt.data.arrays import make_categorical
from speedirt.data.readers.base import InputFile, Reader, use_library
from speedirt.data.table import HEAD_ROW_COUNT


class ParquetReader(Reader):
    def __init__(self, file: InputFile) -> None:
        self.file, self.encoding = file, file.encoding
        with self._open_file() as parquet:
            schema, self.row_count = parquet.schema_arrow, parquet.metadata.num_rows
            index_names = (schema.pandas_metadata or {}).get("index_columns", [])
            head = next(parquet.iter_batches(HEAD_ROW_COUNT, use_threads=False), None)
            self.categorical_names = {f.name for f in schema if str(f.type).startswith("dictionary")}
            # Text with few distinct values is read in its stored dictionary encoding.
            self.encoded_names = [
                name
                for name, cells in zip(schema.names, head.columns if head else (), strict=False)
                if str(cells.type).endswith("string") and 2 * len(cells.unique()) <= len(cells)
            ]
        # pandas stores its index last, but ID detection expects it first.
        self.column_order = sorted(range(len(schema)), key=lambda j: schema.names[j] not in index_names)
        names = (schema.names[j].strip() for j in self.column_order)
        self.header = ["" if name.startswith("__index_level_") else name for name in names]
        self.column_count = len(self.header)
        if self.header == [str(j) for j in range(self.column_count)]:
            self.header = None

    @contextmanager
    def _open_file(self, **options: Any) -> Iterator[Any]:
        with use_library("pyarrow.parquet", "a Parquet file") as library, self.file.open_binary() as stream:
            yield library.ParquetFile(stream, pre_buffer=False, **options)

    def parse_blocks(self, block_size: int) -> Iterator[pd.DataFrame]:
        with self._open_file(read_dictionary=self.encoded_names) as parquet:
            for batch in parquet.iter_batches(block_size, use_threads=False):
                columns = (self._convert_column(batch.schema.names[j], batch[j]) for j in self.column_order)
                yield pd.DataFrame(dict(enumerate(columns)), copy=False)

    def _convert_column(self, name: str, cells: Any) -> Any:
        if name in self.encoded_names:
            codes = cells.indices.fill_null(-1) if cells.null_count else cells.indices
            return make_categorical(codes.to_numpy(), cells.dictionary.to_pylist())
        return cells.to_pandas().cat.as_ordered() if name in self.categorical_names else cells.to_pandas()
