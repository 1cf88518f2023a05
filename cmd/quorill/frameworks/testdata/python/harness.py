"""What the programs for Celery and RQ share. ../README.md describes their roles."""

import os
import sys

PASSWORD = os.environ["PASSWORD"]
NODES = [(host, int(port)) for host, port in (addr.split(":") for addr in os.environ["NODES"].split(","))]
SENTINEL_MODE = len(NODES) > 1


class Planned(Exception):
    """The error of a job that is meant to throw."""


def kind_of(job_id):
    return job_id.split("-")[0]


def say(line):
    # One write for each line keeps apart the lines of several processes.
    os.write(1, f"{line}\n".encode())


def perform(job_id, first_attempt):
    if kind_of(job_id) == "failed" or (kind_of(job_id) == "retried" and first_attempt):
        say(f"threw {job_id}")
        raise Planned(job_id)
    say(f"ran {job_id}")
    return job_id.upper()


def serve(**requests):
    for line in sys.stdin:
        request, job_id = line.split()
        try:
            say(f"ok {requests[request](job_id) or ''}")
        except Exception as error:
            say(f"error {error!r}")


def expect(got, want):
    assert got == want, f"got {got!r}, want {want!r}"
