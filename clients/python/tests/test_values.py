import datetime as dt
import importlib
import json
import uuid
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from stepgraph import StepgraphError
from stepgraph_wire import UnconvertibleError, decode, encode

PLAIN = [
    *(None, True, 0, -(2**70), 1.0, -0.0, 1e-320, 1e300, float("nan"), float("-inf"), 1 + 2j, "é\0\ud800"),
    *(b"\xff", bytearray(b"a"), (1, [2, (3,)]), {(1, 2): {3}}, frozenset({1}), range(1, 9, 2)),
    *({"b": 1, "2": 2, "1": 3}, {"$": "tuple", "v": []}, {"__proto__": 1}),
    *(OrderedDict(b=1, a=2), Counter("aab"), defaultdict(list, a=[1]), deque([1], 3), namedtuple("Point", "x y")(1, 2)),
    *(
        dt.date(2020, 1, 2),
        dt.time(1, 2, 3, 4),
        dt.timedelta(-1, 2, 3),
        dt.datetime(2020, 1, 2, tzinfo=dt.timezone.utc),
    ),
    dt.datetime(2020, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1),
    *(Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=5), Path("a/b")),
]
ARRAYS = [
    np.arange(6, dtype=">i2").reshape(2, 3).T,
    np.zeros((0, 3)),
    np.array(["a", "bc"]),
    np.array([(1,), None, [2]], dtype=object),
    np.array([(1, [2.5, 3])], dtype=[("a", "u1"), ("b", "f4", 2)]),
    np.array(["2020-01-02", "NaT"], dtype="datetime64[D]"),
    np.ma.masked_array([1, 2], [True, False]),
    *(np.float32(1.5), np.float64(2), np.bool_(True), np.str_("a")),
    *(pd.Timestamp("2020-01-02 03:04:05.000000006", tz="Asia/Tokyo"), pd.Timedelta("1ns"), pd.NA, pd.NaT),
]
DAYS = pd.date_range("2020-03-28", periods=3, tz="Europe/Paris", name="day")
FRAME = pd.DataFrame(
    {
        "int": [1, 2, 3],
        "nullable": pd.array([1, None, 3], dtype="Int8"),
        "text": ["a", None, "c"],
        "objects": pd.Series(["a", "b", "c"], dtype=object),
        "kind": pd.Categorical(["b", "a", None], ["b", "a", "z"], ordered=True),
        "when": DAYS,
        "month": pd.period_range("2020-01", periods=3, freq="M"),
        "bin": pd.cut([1, 5, 9], 2),
        "span": pd.interval_range(0, 3),
        "sparse": pd.arrays.SparseArray([0, 0, 1]),
    }
)
FRAMES = [
    FRAME,
    FRAME.iloc[:0],
    FRAME.set_index(["text", "kind"]),
    FRAME[["int", "int"]].set_axis(DAYS),
    FRAME.groupby("text")[["int"]].agg(["min", "max"]),
    pd.DataFrame(index=[3, 4]),
    pd.DataFrame(),
]


def test_values_come_back_from_a_kernel_as_they_were(session):
    image = Image.new("RGB", (2, 1), "red").quantize()
    session.set("given", [PLAIN, ARRAYS, FRAMES, FRAME["kind"], image])
    session.add_step("a", "back = list(given)\nkinds = [type(one).__name__ for one in given[0] + given[1] + given[2]]")
    assert session.run().ok
    assert session.get("kinds") == [type(one).__name__ for one in PLAIN + ARRAYS + FRAMES]
    plain, arrays, frames, series, picture = session.get("back")
    assert list(map(repr, plain + arrays)) == list(map(repr, PLAIN + ARRAYS))
    assert arrays[0].flags.writeable
    for back, frame in zip(frames, FRAMES, strict=True):
        pd.testing.assert_frame_equal(back, frame, check_index_type=True, check_column_type=True)
    pd.testing.assert_series_equal(series, FRAME["kind"])
    assert picture.convert("RGB").getpixel((1, 0)) == (255, 0, 0)


def test_a_frame_that_was_set_is_tracked_like_any_other(server, session):
    session.set("frame", pd.DataFrame({"n": [1, 2]}))
    session.set_steps([("grow", "frame['n'] += 1"), ("total", "total = int(frame.n.sum())"), ("other", "m = 1")])
    session.run()
    session.edit_step("grow", "frame['n'] += 10")
    assert (session.run().executed, session.get("total")) == (["grow", "total"], 23)
    session.set("frame", pd.DataFrame({"n": [1, 2]}))
    assert session.run().executed == []


def test_an_object_that_only_pickle_could_carry_is_refused(session, tmp_path):
    mark = tmp_path / "mark"
    session.add_step("a", f"class Odd:\n    def __reduce__(self): return open, ({str(mark)!r}, 'w')\nodd = [Odd()]")
    session.run()
    with pytest.raises(StepgraphError, match=r"type Odd .*UNCONVERTIBLE"):
        session.get("odd")
    assert not mark.exists()


@pytest.mark.parametrize(
    "text",
    [
        '{"$": "pickle", "v": ""}',
        '{"$": "numpy.array", "v": ["|O", [1], {"$": "bytes", "v": "AAAAAAAAAAA="}]}',
        '{"$": "defaultdict", "v": ["exec", []]}',
        '{"$": "PIL.Image", "v": ["RGB", [100000, 100000], {"$": "bytes", "v": ""}, null]}',
    ],
)
def test_a_malformed_value_is_refused(text):
    with pytest.raises(UnconvertibleError):
        decode(json.loads(text), importlib.import_module)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(UnconvertibleError, match="contains itself"):
        encode(loop)
