"""An agent inside your own web service. Needs fastapi and uvicorn.

    uvicorn examples.web_service:app

Requests only record things. The worker runs the tasks, picks them up again after a crash, and drains on
shutdown. The X-User header stands in for your own authentication: do not expose this as it is.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse

from remit import Agent, Caller, Task, TaskNotFound, ToolContext, UsageError, tool

refunds: dict[str, int] = {}


@tool(effect="irreversible", scopes=["refunds"], idempotent=True)
def refund(order_id: int, context: ToolContext) -> str:
    """Refund an order."""
    refunds[context.idempotency_key] = order_id
    return "Refunded."


agent = Agent(name="support", tools=[refund], instructions="You help the shop's customers.")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with agent.tasks.worker():
        yield


app = FastAPI(lifespan=lifespan)
User = Annotated[str, Header(alias="X-User")]


async def own_task(task_id: str, user: User) -> Task:
    task = await agent.tasks.get(task_id)
    if task.caller.id != user:
        raise HTTPException(404)
    return task


@app.exception_handler(UsageError)
async def explain(request: Request, error: UsageError) -> JSONResponse:
    if isinstance(error, TaskNotFound):
        return JSONResponse({"detail": "Not Found"}, 404)
    return JSONResponse({"detail": str(error)}, 400)


@app.post("/tasks")
async def start(
    goal: Annotated[str, Body(embed=True)], user: User, idempotency_key: Annotated[str, Header()]
) -> Task:
    caller = Caller(id=user, scopes=("refunds",))
    return await agent.tasks.start(goal, caller=caller, idempotency_key=idempotency_key)


@app.get("/tasks/{task_id}")
async def get(task: Annotated[Task, Depends(own_task)]) -> Task:
    return task


@app.get("/tasks/{task_id}/events")
async def events(
    task: Annotated[Task, Depends(own_task)], last_event_id: Annotated[int, Header()] = 0
) -> StreamingResponse:
    async def lines() -> AsyncIterator[str]:
        async for event in agent.tasks.events(task.id, after=last_event_id):
            yield f"id: {event.seq}\ndata: {event.model_dump_json(include={'kind', 'at'})}\n\n"

    return StreamingResponse(lines(), media_type="text/event-stream")


@app.post("/tasks/{task_id}/calls/{call_id}/approve")
async def approve(task: Annotated[Task, Depends(own_task)], call_id: str, user: User) -> Task:
    return await agent.tasks.approve(task.id, call_id, by=user)
