"""The store in PostgreSQL, for any number of machines. Only `address` can be imported without psycopg."""
