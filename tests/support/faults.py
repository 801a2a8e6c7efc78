"""Kills work in the test's own process, at a chosen point."""

from contextlib import contextmanager
from itertools import count
from threading import get_ident

from sqlalchemy import event, update

from meterlens_shared.clock import now
from meterlens_shared.store.tables.operations import jobs


class Killed(BaseException):
    """Ends a handler as a SIGKILL would: with nothing recorded."""


def expire_leases(platform):
    with platform.records.write() as connection:
        connection.execute(update(jobs).where(jobs.c.leased_until.is_not(None)).values(leased_until=now()))


@contextmanager
def killed_before_commit(platform, number):
    """Let this thread commit `number` times, to either database, and lose every commit after that."""
    commits, thread = count(), get_ident()

    def check(connection):
        if get_ident() == thread and next(commits) >= number:
            connection.connection.rollback()
            raise Killed

    engines = (platform.records.engine, platform.series.engine)
    for engine in engines:
        event.listen(engine, "commit", check)
    try:
        yield
    finally:
        for engine in engines:
            event.remove(engine, "commit", check)
