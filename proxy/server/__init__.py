"""Processes and sockets: listening, workers, signals and shutting down."""
