"""A LangGraph graph behind its AG-UI adapter. Its model is the test's mock."""

import sys

import uvicorn
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

model_url, port = sys.argv[1:]


@tool
def weather(city: str) -> dict:
    """Weather in a city."""
    return {"city": city, "celsius": 4}


@tool
def book(city: str) -> str:
    """Books a hotel, once the user has chosen one."""
    return f"Booked {interrupt(f'Which hotel in {city}?')}"


tools = [weather, book]
model = ChatOpenAI(model="test", base_url=model_url, api_key="none").bind_tools(tools)


async def reply(state: MessagesState):
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("reply", reply)
graph.add_node("tools", ToolNode(tools))
graph.add_edge(START, "reply")
graph.add_conditional_edges("reply", tools_condition)
graph.add_edge("tools", "reply")

app = FastAPI()
app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"])
agent = LangGraphAgent(name="travel", graph=graph.compile(checkpointer=MemorySaver()))
add_langgraph_fastapi_endpoint(app, agent, "/agent")
uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")
