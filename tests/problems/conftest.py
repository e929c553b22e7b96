import pytest


@pytest.fixture
def write(tmp_path):
    def write(header, rows):
        path = tmp_path / "file.csv"
        path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
        return path

    return write
