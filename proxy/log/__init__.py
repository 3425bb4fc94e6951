"""One stream of events, and what is drawn from it: the log file, the feed, metrics and spans."""
