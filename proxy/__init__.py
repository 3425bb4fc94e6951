"""All of toolbooth's I/O. Nothing here is public Python API; docs/architecture.md is the map."""
