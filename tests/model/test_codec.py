"""An attribute's key in JSON may differ from its name."""

import pytest
from attrs import frozen

from bosssched.model.codec import decode, encode
from bosssched.model.fields import always_written, when_set


@frozen
class Renamed:
    required: int = always_written(key="first")
    optional: int = when_set(0, key="second")


@pytest.mark.parametrize(
    ("value", "data"),
    [(Renamed(1), {"first": 1}), (Renamed(1, 2), {"first": 1, "second": 2})],
)
def test_an_attribute_is_written_and_read_under_its_key(value, data):
    assert (encode(value), decode(data, Renamed)) == (data, value)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        ({"required": 1}, "first: is required"),
        ({"first": 1, "second": "2"}, "second: must be a whole number"),
    ],
)
def test_an_error_names_the_key(data, error):
    with pytest.raises(ValueError, match=error):
        decode(data, Renamed)
