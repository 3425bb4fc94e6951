"""An agent of the pydantic-ai package."""

from pydantic_ai import Agent, UsageLimits
from task import API, MAX_STEPS, MODEL, PROMPT, STREAMED, bash


async def drain(_context, events):
    """With a handler for events, the agent asks for streams."""
    async for _ in events:
        pass


provider = {"chat": "openai-chat", "responses": "openai-responses", "messages": "anthropic"}[API]
result = Agent(f"{provider}:{MODEL}", tools=[bash]).run_sync(
    PROMPT, usage_limits=UsageLimits(request_limit=MAX_STEPS), event_stream_handler=drain if STREAMED else None
)
print(result.output)
