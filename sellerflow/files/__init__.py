"""Tables as people save them: numbered rows from a file or a query, and the values in their cells.

A reader (`tables.py` for a file, `records.py` for rows) takes a `Layout` and a `Problems`, and yields each row's
number with its cells in the layout's order. A cell parser raises `ValueError` with the cause, and the caller
adds that to the problems.
"""
