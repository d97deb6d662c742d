"""Both real selectools servers on a scripted provider. Usage: selectools_server.py api|simple|locked PORT"""

import sys

import uvicorn
from selectools import Agent, AgentConfig, StructuredOutputConfig, tool
from selectools.guardrails import GuardrailsPipeline, PIIGuardrail
from selectools.serve import AgentAPI, create_app
from selectools.types import Message, Role
from selectools.usage import UsageStats

SCHEMA = {"type": "object", "properties": {"degrees": {"type": "number"}}, "required": ["degrees"]}
ANSWER = '{"degrees": 4}'


@tool(description="Does nothing. An agent must have a tool.")
def idle() -> str:
    return ""


class Provider:
    name = "test"
    supports_streaming = supports_async = True
    supports_native_structured_output = supports_native_structured_output_with_tools = True

    def __init__(self, *replies):
        self.replies = iter(replies)

    def complete(self, **_):
        return Message(role=Role.ASSISTANT, content=next(self.replies)), UsageStats()

    async def acomplete(self, **_):
        return self.complete()

    async def astream(self, **_):
        for character in next(self.replies):
            yield character


def agent_for(messages):
    """The agent for the user's word, and its schema."""
    said = messages if isinstance(messages, str) else messages[-1].content
    if said == "mask":
        config = AgentConfig(model="test", guardrails=GuardrailsPipeline(output=[PIIGuardrail()]))
        return Agent([idle], provider=Provider("Write to ann@example.com."), config=config), None
    output = StructuredOutputConfig(final_turn_only=True, single_pass=said == "single pass")
    syntheses = {"synthesis": ANSWER, "fence": f"In {{degrees}}:\n```json\n{ANSWER}\n```"}
    provider = Provider("It is cold.", syntheses[said]) if said in syntheses else Provider(ANSWER)
    return Agent([idle], provider=provider, config=AgentConfig(model="test", structured_output=output)), SCHEMA


class Structured(Agent):
    """The servers never ask for a schema themselves."""

    def run(self, messages, **_):
        agent, schema = agent_for(messages)
        return agent.run(messages, response_format=schema)

    def astream(self, messages, **_):
        agent, schema = agent_for(messages)
        return agent.astream(messages, response_format=schema)


agent = Structured([idle], provider=Provider(), config=AgentConfig(name="test", model="test"))
address = {"host": "127.0.0.1", "port": int(sys.argv[2])}
if sys.argv[1] != "api":
    token = "open-sesame" if sys.argv[1] == "locked" else None
    create_app(agent, playground=False, auth_token=token, **address).serve()
else:
    uvicorn.run(AgentAPI(agent), **address)
