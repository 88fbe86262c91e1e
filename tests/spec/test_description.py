import json

import numpy as np
import pytest

from dod import InputError, LimitError
from dod.spec import Factor, load_spec

TOML = """name = "coupling"
constraints = ["equivalents + 10 * catalyst <= 2"]
[time]
end = 10
[factors]
"温度" = { low = 50, high = 90, unit = "degC", step = 0.5, shared = true }
equivalents = { low = 0.8, high = 1.6 }
catalyst = { low = 0.001, high = 0.1, scale = "log" }
solvent = { levels = ["THF", "MeCN"] }
feed = { low = 0, high = 2, profile = "linear", knots = 4, total = [1, 8] }
[responses]
"A mol/L" = { low = 0 }
"""
RANGE = {"low": 0, "high": 1}
LEAST = {"name": "s", "time": {"end": 1}, "factors": {"x": RANGE}, "responses": {"y": {}}}


def test_a_windows_file_a_dict_and_json_give_one_spec(tmp_path):
    (tmp_path / "s.toml").write_text(TOML, encoding="utf-8-sig", newline="\r\n")
    spec = load_spec(tmp_path / "s.toml")
    (tmp_path / "s.json").write_text(spec.model_dump_json(), encoding="utf-8")
    assert spec == load_spec(str(tmp_path / "s.json")) == load_spec(spec.model_dump())
    assert (spec.region.size, spec.factors["温度"].step, spec.goal) == (8, 0.5, None)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"factor": {}}, "unknown key 'factor'; did you mean 'factors'"),
        ({"factors": {"x": {"low": 0, "hihg": 1}}}, "factors.x: unknown key 'hihg'; did you mean 'high'"),
        ({"time": {}}, "time.end: this key is required"),
        ({"time": {"end": 1, "samples": [0, 2]}}, "between 0 and the end"),
        ({"factors": {"x": {"low": 2, "high": 1}}}, r"low \(2\) must be below high \(1\)"),
        ({"factors": {"x": {"low": 0, "high": float("inf")}}}, "factors.x.high.*finite"),
        ({"factors": {"x": RANGE | {"scale": "log"}}}, "above 0"),
        ({"factors": {"x": RANGE | {"step": 2}}}, "must fit"),
        ({"factors": {"x": RANGE | {"levels": ["a"]}}}, "does not go with `levels`"),
        ({"factors": {"x": RANGE | {"max_rate": 1}}}, "needs a `profile`"),
        ({"factors": {"x": {"low": 0.5, "high": 3, "integer": True}}}, "whole numbers"),
        ({"factors": {"x": {"levels": ["a", "a"]}}}, "twice"),
        ({"factors": {"y": RANGE}}, "'y' is both a factor and a response"),
        ({"responses": {"time": {}}}, "'time' is reserved"),
        ({"responses": {"a\nb": {}}}, "one line"),
        ({"model": {"kind": "hybrid"}}, "needs a .mechanism"),
        ({"model": {"kind": "spline"}}, "model.kind.*'fpca'"),
        ({"constraints": ["z <= 1"]}, "unknown name 'z'"),
        ({"constraints": ["x + 1"]}, "compares nothing"),
        ({"constraints": ["x * x == 0.5"]}, "must be linear"),
        ({"goal": {"maximize": ["y(1"]}}, "Cannot read the formula"),
    ],
)
def test_faults_are_named(change, words):
    with pytest.raises(InputError, match=words):
        load_spec(LEAST | change)


@pytest.mark.parametrize(
    "name",
    ["..", "../up", "a/b", "a\\b", "/etc", "C:x", ".hidden", "NUL", "com1.txt", "end.", "", "a\0", "x" * 300],
)
def test_a_name_cannot_leave_its_folder(name):
    with pytest.raises(InputError, match="cannot name a folder"):
        load_spec(LEAST | {"name": name})


@pytest.mark.parametrize(
    "change",
    [
        {"factors": {f"x{i}": RANGE for i in range(201)}},
        {"factors": {f"x{i}": RANGE | {"profile": "steps", "knots": 50} for i in range(5)}},
        {"factors": {f"x{i}": RANGE | {"profile": "steps"} for i in range(11)}},
        {"constraints": ["x <= " * 500 + "1"]},
        {"time": {"end": 1, "samples": 10**6}},
    ],
)
def test_limits(change):
    with pytest.raises(LimitError):
        load_spec(LEAST | change)


@pytest.mark.parametrize(
    ("content", "words"), [(None, "Cannot read"), (b"name = ", "Invalid value"), (b"name = '\xe9'", "UTF-8")]
)
def test_unreadable_files(tmp_path, content, words):
    if content:
        (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        load_spec(tmp_path / "s.toml")


def test_numpy_values_are_taken_as_plain_ones():
    given = {
        "time": {"end": np.int64(2), "samples": np.arange(3)},
        "factors": {"x": {"levels": np.arange(2)}},
    }
    dumped = json.loads(load_spec(LEAST | given).model_dump_json())
    assert repr((dumped["time"]["samples"], dumped["factors"]["x"]["levels"])) == "([0.0, 1.0, 2.0], [0, 1])"


def test_a_copy_has_its_own_region():
    spec = load_spec(LEAST)
    assert spec.region.decode([[1]]) == [{"x": 1}]
    assert spec.model_copy(update={"factors": {"x": Factor(low=0, high=5)}}).region.decode([[1]]) == [
        {"x": 5}
    ]


def test_what_would_take_minutes_to_read_is_refused(tmp_path):
    (tmp_path / "deep.toml").write_text("a" + ".a.'b'" * 50_000 + " = 1", encoding="utf-8")
    with pytest.raises(LimitError, match="50 parts"):
        load_spec(tmp_path / "deep.toml")
    with pytest.raises(LimitError, match="goal: its formulas may have 100,000 characters"):
        load_spec({"goal": {"maximize": ["y + " * 200 + "y"] * 200}})
