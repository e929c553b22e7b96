"""Arrays are stored whole, whatever their layout, and always as the same bytes."""

import numpy as np
import safetensors.numpy

from neuroevo.storage import save_arrays


def test_the_library_reads_every_type_and_layout(tmp_path):
    values = np.arange(15).reshape(3, 5)
    arrays = {
        kind: values.astype(kind) for kind in ("?", "u1", "i2", "i4", "f2", "f4", "f8", ">i8")
    }
    arrays |= {"turned": values.T, "strided": values[:, ::2], "empty": values[:0]}
    arrays |= {"number": np.float32(2.5), "größe": np.array(7)}
    save_arrays(tmp_path / "file", "model", arrays, {})
    read = safetensors.numpy.load_file(tmp_path / "file")
    assert read.keys() == arrays.keys()
    for name, array in arrays.items():
        expected = np.asarray(array, array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(read[name], expected, strict=True)


def test_the_order_of_the_arrays_changes_no_byte(tmp_path):
    """A resumed forecast saves again a model that it has loaded."""
    arrays = {"b": np.ones(3), "a": np.zeros(2)}
    save_arrays(tmp_path / "first", "model", arrays, {})
    save_arrays(tmp_path / "second", "model", dict(reversed(arrays.items())), {})
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
