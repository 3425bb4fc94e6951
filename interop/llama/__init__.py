"""A real model for llama.cpp, and the conversation that gets it to call a tool."""
