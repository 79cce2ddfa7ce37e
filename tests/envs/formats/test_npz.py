import io
import zipfile

import numpy as np
import pytest

from coplay.envs import InputError, TabularModel, make_task
from coplay.envs.formats import load_model, save_model

ARRAYS = "action_counts start offsets probabilities successors rewards ends observations"


def assert_same(one, other):
    for name in [*ARRAYS.split(), "observation_counts", "labels"]:
        assert np.array_equal(getattr(one, name), getattr(other, name)), name


@pytest.fixture
def tiger(tmp_path):
    save_model(tmp_path / "tiger.npz", make_task("coplay/DecTiger-v0").model)
    return tmp_path / "tiger.npz"


def test_write_then_read(tiger):
    assert_same(load_model(tiger), make_task("coplay/DecTiger-v0").model)
    rng = np.random.default_rng(0)
    for _ in range(20):
        shape = tuple(rng.integers(1, 4, rng.integers(3, 6)))
        model = TabularModel.from_table(
            rng.dirichlet(np.ones(shape[0])),
            rng.dirichlet(np.ones(shape[-1]), shape[:-1]),
            rng.integers(shape[0], size=shape),
            rng.normal(size=(*shape, len(shape) - 2)),
            rng.random(shape) < 0.2,
        )
        save_model(tiger, model)
        assert_same(load_model(tiger), model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coplay_model_format": 2}, "format 2"),
        ({"coplay_model_format": None}, "not a saved model"),
        ({"ends": None}, "lacks ends"),
        ({"observations": None}, "must come together"),
        ({"lables": [1, 2]}, "no array 'lables'"),
        ({"labels": ["one"]}, "one entry for each state"),
        ({"labels": np.array([print, print])}, "pickled"),
        ({"successors": np.full(136, 2)}, r"successors\[0\] is 2"),
        ({"action_counts": [10**6, 10**6]}, "offsets must have shape"),
    ],
)
def test_wrong_arrays(tiger, change, message):
    with np.load(tiger) as file:
        arrays = {**file, **change}
    np.savez(tiger, **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=f"tiger.npz: .*{message}"):
        load_model(tiger)


@pytest.mark.parametrize("shape", [(10**12,), (10**6, 10**6)])
def test_an_enormous_header_is_refused(tiger, shape):
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tiger) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(tiger, "w") as archive:
        for name, data in {**members, "start.npy": header.getvalue()}.items():
            archive.writestr(name, data)
    with pytest.raises(InputError, match=r"start\.npy .*shape"):
        load_model(tiger)


def test_damaged_bytes_never_give_another_model(tiger):
    data, model, rng = tiger.read_bytes(), load_model(tiger), np.random.default_rng(0)
    refused = 0
    for place in rng.integers(len(data), size=300).tolist():
        damaged = data[:place] + bytes([data[place] ^ rng.integers(1, 256)])
        tiger.write_bytes(damaged + data[place + 1 :] * (place % 10 > 0))
        try:
            assert_same(load_model(tiger), model)
        except InputError:
            refused += 1
    assert refused > 100
