"""Reading a log back, for `tail` and `stats`, in bounded memory and without the server's imports.

`files` gives bytes, `decoding` cuts them up, `records` keeps the lines that are events and `filters`
the events that were asked for. `summary` adds them up, and `output` and `report` show them.
"""
