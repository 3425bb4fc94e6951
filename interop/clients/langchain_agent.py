"""A LangChain agent."""

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from task import API, MAX_STEPS, MODEL, PROMPT, STREAMED, bash

if API == "messages":
    model = init_chat_model(f"anthropic:{MODEL}", streaming=STREAMED)
else:
    model = init_chat_model(f"openai:{MODEL}", streaming=STREAMED, use_responses_api=API == "responses")

state = create_agent(model, [bash]).invoke({"messages": [("user", PROMPT)]}, {"recursion_limit": 2 * MAX_STEPS})
print(state["messages"][-1].text)
