import zoneinfo
from datetime import datetime
from importlib.resources import files

import pytest

from bosssched.cron import CronError, parse_schedule
from bosssched.cron.zones import find_local_zone_name, find_zone_warning, load_zone


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Europe/Berln", "Europe/Berlin"),
        ("europe/berlin", "Europe/Berlin"),
        ("Berlin", "Europe/Berlin"),
        ("Europe/Berlin ", "Europe/Berlin"),
        ("new york", "America/New_York"),
        ("utc", "UTC"),
        ("America/NewYork", "America/New_York"),
        ("Amercia/New_Yrok", "America/New_York"),
        ("America/Los-Angelos", "America/Los_Angeles"),
        ("Asia/Tokio", "Asia/Tokyo"),
        ("Asia/Kolkatta", "Asia/Kolkata"),
        ("Europe/Pari", "Europe/Paris"),
        ("Europa/Vienna", "Europe/Vienna"),
    ],
)
def test_a_mistyped_zone_gets_the_nearest_spelling(typed, meant):
    with pytest.raises(CronError, match=f"did you mean '{meant}'"):
        load_zone(typed)


@pytest.mark.parametrize(
    "name",
    [
        *("CEST", "GMT+2", "UTC+02:00", "Etc/GMT+13", "Etc/GMT2", "Ireland", "Iraq"),
        *("Asia/India", "America/Boston", "Europe/Milan", "Asia/China", "Europe/Bern"),
        *("America/London", "Europe/Nice", "Asia/Beijing", "America/Houston"),
    ],
)
def test_another_place_is_never_suggested(monkeypatch, name):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with pytest.raises(CronError, match=r"use an IANA name.*machine's is 'Asia/Tokyo'"):
        load_zone(name)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("EST", "UTC-05:00 all year"),
        ("MST", "UTC-07:00 all year"),
        ("GMT", "Europe/London"),
        ("Etc/GMT+0", "UTC all year"),
        ("Etc/GMT+2", "UTC-02:00, behind"),
        ("Etc/GMT-14", "UTC+14:00, ahead"),
    ],
)
def test_a_misleading_name_is_explained(name, truth):
    assert truth in find_zone_warning(name)


@pytest.mark.parametrize("name", ["UTC", "Etc/UTC", "Asia/Tokyo", "EST5EDT", "CET"])
def test_a_name_that_is_not_misleading_gets_no_warning(name):
    assert find_zone_warning(name) is None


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
    assert len(str(raised.value)) < 300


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
        assert find_local_zone_name() == name
        assert parse_schedule("@daily") == parse_schedule("@daily", name)


@pytest.fixture
def localtime(monkeypatch, tmp_path):
    """Stands in for /etc/localtime, beside an /etc/timezone that says Oslo."""
    monkeypatch.delenv("TZ", raising=False)
    (tmp_path / "timezone").write_text("Europe/Oslo\n")
    monkeypatch.setattr("bosssched.cron.zones._TIMEZONE", str(tmp_path / "timezone"))
    monkeypatch.setattr("bosssched.cron.zones._LOCALTIME", str(tmp_path / "localtime"))
    return tmp_path / "localtime"


def zone_file(name):
    return (files("tzdata") / "zoneinfo" / name).read_bytes()


def test_a_machine_with_no_setting_is_in_utc(localtime):
    assert find_local_zone_name() == "UTC"


def test_the_link_is_followed_each_time_that_it_changes(localtime):
    for directory, name in [
        ("/usr/share/zoneinfo", "Asia/Tokyo"),
        ("../usr/share/zoneinfo/posix", "America/Argentina/Salta"),
        ("/var/db/timezone/zoneinfo", "Europe/Vaduz"),
        ("/usr/share/zoneinfo.default", "UTC"),
    ]:
        localtime.unlink(missing_ok=True)
        localtime.symlink_to(f"{directory}/{name}")
        assert find_local_zone_name() == name


def test_tz_may_be_a_chain_of_links(monkeypatch, tmp_path):
    (tmp_path / "one").symlink_to("two")
    (tmp_path / "two").symlink_to("/usr/share/zoneinfo/Asia/Dubai")
    monkeypatch.setenv("TZ", f":{tmp_path}/one")
    assert find_local_zone_name() == "Asia/Dubai"


def test_a_copied_zone_is_identified_by_its_content(localtime):
    for name in ("America/Chicago", "Europe/Oslo", "UTC"):
        localtime.write_bytes(zone_file(name))
        assert zone_file(find_local_zone_name()) == zone_file(name)
    localtime.write_bytes(b"TZif of another year\nCET-1CEST,M3.5.0,M10.5.0/3\n")
    assert find_local_zone_name() == "Europe/Oslo"


@pytest.mark.parametrize("content", [b"", b"\n", b"not a zone"])
def test_a_damaged_setting_is_an_error(localtime, content):
    localtime.write_bytes(content)
    with pytest.raises(CronError, match="this machine's time zone"):
        find_local_zone_name()


@pytest.mark.parametrize(
    ("setting", "name"),
    [("", "UTC"), ("UTC0", "UTC"), ("JST-9", "Asia/Tokyo"), (":Cuba", "Cuba")],
)
def test_other_forms_of_tz(monkeypatch, setting, name):
    monkeypatch.setenv("TZ", setting)
    assert find_local_zone_name() == name


@pytest.mark.parametrize("setting", ["Nowhere/Land", "../x", "Europe"])
def test_an_unknown_local_zone_is_an_error(monkeypatch, setting):
    monkeypatch.setenv("TZ", setting)
    with pytest.raises(CronError, match="this machine's time zone"):
        parse_schedule("@daily")
