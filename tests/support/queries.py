"""Records the statements that SQLite is given, whether by SQLAlchemy or straight through the driver."""

from sqlalchemy import event


def recorded_queries(*databases):
    """Return a list that grows with each statement from now on. A write of many rows counts once."""
    queries = []

    def on_driver(statement):
        if statement.startswith("SELECT"):
            queries.append(statement)

    def on_sqlalchemy(_connection, _cursor, statement, *_):
        if not statement.startswith("SELECT"):
            queries.append(statement)

    for database in databases:
        event.listen(database.engine, "checkout", lambda driver, *_: driver.set_trace_callback(on_driver))
        event.listen(database.engine, "before_cursor_execute", on_sqlalchemy)
    return queries
