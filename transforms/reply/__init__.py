"""Reading, judging and rewriting a reply, the same way for every API, streamed or whole."""
