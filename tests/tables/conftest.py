import pytest

from neuroevo.data.tables import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, saved_as="utf-8", **options):
        path = tmp_path / "file.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(saved_as))
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def one_column(read):
    """A table whose column x holds the given cells."""

    def one_column(cells, **options):
        return read("key;x\n" + "".join(f"k;{cell}\n" for cell in cells), **options)

    return one_column
