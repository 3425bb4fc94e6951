"""Carrying one request to its upstream and the reply back. Start reading at `exchange.py`."""
