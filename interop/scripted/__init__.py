"""A model that follows a script, in the full wire format of each API, since real clients check every field."""
