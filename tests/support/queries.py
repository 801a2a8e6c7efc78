"""Records the statements that SQLite is given, whether by SQLAlchemy or straight through the driver."""

from sqlalchemy import event


def recorded_queries(*databases):
    """Return a list that grows with each statement from now on."""
    queries = []
    for database in databases:
        event.listen(database.engine, "checkout", lambda driver, *_: driver.set_trace_callback(queries.append))
    return queries
