import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from dod.comparison import Predictor
from dod.errors import InputError, LimitError, NotFoundError, StorageError
from dod.storage import archive

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=10,
)


def packed(content, version=1, array=None):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("content.json", json.dumps({"format": version, "content": content}))
        if array is not None:
            with file.open("0.npy", "w") as member:
                np.save(member, array)
    return buffer.getvalue()


@given(PLAIN)
def test_plain_values_come_back(content):
    assert archive.from_bytes(archive.to_bytes([content]), list) == [content]


def test_format_1_opens():
    """An average of every surrogate, fitted to y = 2 x + 3 (solvent is THF)."""
    winner = Predictor.load(Path(__file__).parents[1] / "fixtures" / "winner-1.dod")
    assert len(winner.estimator.members) == 9
    assert winner.predict({"x": [1, 2], "solvent": ["THF", "MeCN"]}).values == pytest.approx([5, 4], abs=0.1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (packed([], version=2), "Upgrade dod"),
        (pickle.dumps([]), "not a model saved by dod"),
        (packed([])[:-9], "damaged"),
        (packed({"class": "Popen", "state": {}}), "not one of dod's"),
        (packed({"class": "SVR", "state": {"predict": 1}}), "damaged"),
        (packed([{"array": 0}], array=np.array([{}], dtype=object)), "damaged"),
        (packed("text"), "holds a str"),
    ],
    ids=["newer", "pickle", "cut short", "foreign class", "hidden method", "pickled array", "other content"],
)
def test_what_is_not_ours_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        archive.from_bytes(data, list)


def test_a_winner_with_parts_missing_is_refused():
    with pytest.raises(InputError, match="do not fit together"):
        Predictor.load(packed({"class": "Predictor", "state": {"name": "svr"}}))


def test_the_limit_is_on_the_unpacked_size(monkeypatch):
    data = archive.to_bytes([np.zeros(100_000)])
    monkeypatch.setattr(archive, "MAX_BYTES", 10 * len(data))
    with pytest.raises(LimitError):
        archive.from_bytes(data, list)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    archive.save([1], tmp_path / "model")
    with pytest.raises(InputError, match="Ridge cannot be saved"):
        archive.save([Ridge()], tmp_path / "model")
    with pytest.raises(StorageError):
        archive.save([2], tmp_path / "model" / "inside")
    assert [archive.load(path, list) for path in tmp_path.iterdir()] == [[1]]
    with pytest.raises(NotFoundError):
        archive.load(tmp_path / "absent", list)
