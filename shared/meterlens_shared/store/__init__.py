"""The SQL store. Its functions take a connection, so that callers decide what shares a transaction."""
