"""smolagents' ToolCallingAgent, with its console output off. It has no durable mode."""

from driver import GOAL, MODEL, STEPS, URL, add, serve
from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

limits = {"max_steps": STEPS} if STEPS else {}
agent = ToolCallingAgent(
    [tool(add)], OpenAIModel(MODEL, api_base=URL), verbosity_level=LogLevel.OFF, **limits
)
serve(lambda task: agent.run(GOAL))
