"""From users' tables to arrays: columns.py finds which column is what, and reading.py makes batches.py's."""
