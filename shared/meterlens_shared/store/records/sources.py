"""What a restore does to sources."""

from sqlalchemy import Connection, delete, insert, literal, select, update

from meterlens_shared.clock import now
from meterlens_shared.store.tables.base import UtcTime
from meterlens_shared.store.tables.operations import jobs
from meterlens_shared.store.tables.sources import source_alarms, source_messages, sources

# Kinds of job.
FETCH = "fetch"
SOURCE_TEST = "source_test"

IS_LOOK = (jobs.c.service == "gateway") & jobs.c.kind.in_((FETCH, SOURCE_TEST))
_DETAIL = "A restore from backup paused it, since this may be a copy. If this is the live installation, resume it."


def pause_sources_after_restore(connection: Connection) -> None:
    """Pause the running sources, each with an alarm that is shown and not sent. Drop the looks and unsent messages."""
    alarms = select(sources.c.name, *map(literal, ("restored", "", _DETAIL)), literal(now(), UtcTime))
    columns = ("source", "kind", "name_digest", "detail", "raised_at")
    connection.execute(insert(source_alarms).from_select(columns, alarms.where(~sources.c.paused)))
    connection.execute(update(sources).values(paused=True))
    connection.execute(delete(jobs).where(IS_LOOK))
    connection.execute(delete(source_messages))
