"""toolbooth between clients and a model server that were written elsewhere. See docs/compatibility.md."""
