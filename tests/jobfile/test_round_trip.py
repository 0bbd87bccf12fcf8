"""Whatever the job, its TOML gives that same job."""

import random

import pytest

from bosssched.jobfile import JobFile, format_job_file
from bosssched.model.codec import encode
from bosssched.model.fields import ValueKind
from bosssched.model.spec import PERSISTENT_LIMITS, SETTINGS
from bosssched.model.validation import parse_spec
from bosssched.text import UNLIMITED, escape_controls
from tests.packaging.schemas import find_json_errors, find_toml_errors

PIECES = [
    *("~/", "./", "false", "off", "$X", "/home/u/", "[jobs.x]", "'" * 3),
    *"aZ9~/'\"\\#[]=*é日😀 \n\r\t\x1b\x7f\x85\xa0\u2028\u202e\ufeff",
]
EXPRESSIONS = [
    *("0 * * * *", "0 0 * * *", "30 2 * * *", "5 14 * * *", "05 9 * * *", "@daily"),
    *("0 9 * * 1-5", "0 0 * * 1", "0 9 * * 1,4", "0 9 * * 4,1", "0 9 * * 7"),
    *("0 0 1 * *", "0 9 1 * 1", "0  9 * * *", "15 30 2 * * *", "0 9 * * mon"),
]


def text(rng):
    return rng.choice(["w-", "./", "~/", "/home/u/", "[ "]) + "".join(
        rng.choices(PIECES, k=rng.choice([0, 0, 1, 3, 40]))
    )


def schedule(rng):
    zones = rng.sample(["local", "UTC", "Asia/Tokyo"], rng.randint(1, 2))
    build_cron_or_any = [
        {"kind": "cron", "expr": expr, "tz": rng.choice(zones)}
        for expr in rng.choices(EXPRESSIONS[: rng.choice([4, 99])], k=rng.randint(1, 3))
    ]
    return rng.choice(
        [
            build_cron_or_any[0],
            {"kind": "any", "of": build_cron_or_any},
            {"kind": "every", "seconds": rng.choice([1, 3600, 86_400, UNLIMITED - 1])},
            {"kind": "at", "at": "2027-03-01T09:00:00.123456789Z"},
            {"kind": "never"},
        ]
    )


def value(rng, setting):
    def number():
        return rng.choice([setting.minimum, 5, 75, setting.maximum])

    return {
        ValueKind.TEXT: lambda: text(rng),
        ValueKind.DIRECTORY: lambda: rng.choice("/~") + text(rng),
        ValueKind.DURATION: number,
        ValueKind.NUMBER: number,
        ValueKind.NUMBERS: lambda: rng.choices([0, 2, 24], k=rng.randint(0, 3)),
        ValueKind.ARGV: lambda: [text(rng) for _ in range(rng.randint(1, 3))],
        ValueKind.VARIABLES: lambda: {
            text(rng).replace("=", ""): text(rng) for _ in range(rng.randint(0, 3))
        },
        ValueKind.FLAG: lambda: rng.random() < 0.5,
        ValueKind.PERIOD: lambda: rng.choice(["day", "week", "month"]),
        ValueKind.HOURS: lambda: rng.choice(
            ["01:00-06:00", "mon,fri-sun 22:00-00:00:30"]
        ),
    }[setting.value_kind]()


def any_job(rng, number):
    job_id = rng.choice(["j", "a.b", "1", ".x", "env_"]) + str(number)
    job = {"id": job_id, "name": job_id, "schedule": schedule(rng)}
    job |= rng.choice([{}, PERSISTENT_LIMITS]) | rng.choice([{}, {"enabled": False}])
    for field, setting in SETTINGS.items():
        if field == "command" or rng.random() < 0.25:
            job[field] = value(rng, setting)
    if job["schedule"]["kind"] == "at":  # A one-shot can't have these.
        job |= {"once_per": None, "between": None}
    return job


@pytest.mark.parametrize("seed", range(5))
def test_any_job_comes_back_the_same(monkeypatch, seed):
    monkeypatch.setenv("HOME", "/home/u")
    rng = random.Random(seed)
    jobs = [any_job(rng, number) for number in range(200)]
    comments = {job["id"]: [text(rng)] for job in jobs}
    notify = [text(rng)]
    toml = format_job_file(jobs, comments, notify)
    file = JobFile.parse(toml, "jobs.toml", "/elsewhere")
    wanted = [parse_spec(job) for job in jobs]
    assert [parse_spec(job) for job in file.build_specs(file.tables)] == wanted
    assert file.notify == notify
    assert escape_controls(toml, keep="\n") == toml
    assert format_job_file([encode(spec) for spec in wanted], comments, notify) == toml
    assert find_toml_errors(toml) == []
    assert find_json_errors([encode(spec) for spec in wanted]) == []
