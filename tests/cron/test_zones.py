import zoneinfo
from datetime import datetime
from importlib.resources import files

import pytest

from bosssched.cron import CronError, parse_schedule
from bosssched.cron.zones import load_zone, local_zone_name

# tzlocal notices that this process has not taken up a changed TZ.
pytestmark = pytest.mark.filterwarnings("ignore:Timezone offset does not match")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Europe/Berln", "Europe/Berlin"),
        ("europe/berlin", "Europe/Berlin"),
        ("Berlin", "Europe/Berlin"),
        ("Europe/Berlin ", "Europe/Berlin"),
        ("new york", "America/New_York"),
        ("utc", "UTC"),
    ],
)
def test_a_mistyped_zone_gets_the_nearest_spelling(typed, meant):
    with pytest.raises(CronError, match=f"did you mean '{meant}'"):
        load_zone(typed)


@pytest.mark.parametrize("name", ["CEST", "GMT+2", "UTC+02:00"])
def test_an_abbreviation_or_offset_gets_no_misleading_guess(name):
    with pytest.raises(CronError, match="use an IANA name"):
        load_zone(name)


@pytest.mark.parametrize(
    "name",
    [
        *("", "../x", "/etc/localtime", "Europe", "Europe/../UTC", "tzdata.zi"),
        *("localtime", "posix/UTC", "UTC\0", "\ud800", "a\nb"),
        pytest.param("Europe/" * 10**6, id="huge"),
    ],
)
def test_what_is_not_a_zone_is_refused_in_one_line(name):
    with pytest.raises(CronError, match="unknown time zone") as raised:
        load_zone(name)
    assert str(raised.value).isprintable()
    assert len(str(raised.value)) < 200


@pytest.fixture
def zone_directory(tmp_path):
    """Stands in for the system's database, and starts empty."""
    zoneinfo.reset_tzpath([tmp_path])
    yield tmp_path
    zoneinfo.reset_tzpath()


def test_zones_load_with_no_system_data(zone_directory):
    zoneinfo.ZoneInfo.clear_cache(only_keys=["Asia/Thimphu"])
    noon = datetime(2020, 1, 1, 12, tzinfo=load_zone("Asia/Thimphu"))
    assert noon.isoformat().endswith("+06:00")


def test_a_damaged_zone_file_is_named(zone_directory):
    zoneinfo.ZoneInfo.clear_cache(only_keys=["Iceland"])
    (zone_directory / "Iceland").write_text("not a zone")
    with pytest.raises(CronError, match="can't load time zone 'Iceland'"):
        load_zone("Iceland")


def test_the_default_zone_is_the_machines_as_set_now(monkeypatch):
    for name in ("America/Chicago", "Asia/Tokyo"):
        monkeypatch.setenv("TZ", name)
        assert local_zone_name() == name
        assert parse_schedule("@daily") == parse_schedule("@daily", name)


def test_a_local_zone_with_no_name_still_schedules(monkeypatch, tmp_path):
    nameless = tmp_path / "mine"
    nameless.write_bytes((files("tzdata") / "zoneinfo/Asia/Tokyo").read_bytes())
    monkeypatch.setenv("TZ", str(nameless))
    assert parse_schedule("@daily").next(0) == 15 * 3600
    with pytest.raises(CronError, match="this machine's time zone"):
        local_zone_name()


@pytest.mark.parametrize("setting", ["Nowhere/Land", "../x", "Europe"])
def test_an_unknown_local_zone_is_an_error(monkeypatch, setting):
    monkeypatch.setenv("TZ", setting)
    with pytest.raises(CronError, match="this machine's time zone"):
        parse_schedule("@daily")
