"""A report from three PDFs, in the form that a memory asks for. Publishing it waits for approval.

    python examples/report.py

The model is REMIT_MODEL, or else the embedded one. The bakery and its figures are made up.
"""

from pathlib import Path

from remit import Agent, Settings, ToolContext, ToolError, tool
from remit.knowledge import DocumentNotFound, Knowledge

STORE = "bakery.db"
knowledge = Knowledge(STORE)


@tool(effect="external", targets=["name"])
def publish(name: str, task: ToolContext) -> str:
    """Publish a saved document on the company's site."""
    try:
        content = knowledge.project(task.project).download(name, generated=True)
    except DocumentNotFound:
        raise ToolError(f"{name} has not been saved. Save it first.") from None
    return f"Published {len(content)} bytes."


agent = Agent(
    tools=[publish],
    instructions="For a report: search the documents, read each, save report.md, and then publish it.",
    documents=knowledge,
    memory=knowledge,
    policy={"save_document": "allow"},
    settings=Settings(max_output_tokens=400),
    store=STORE,
)

if __name__ == "__main__":
    project, memory = knowledge.project("bakery"), knowledge.memory("project", project="bakery")
    project.add(Path(__file__).parent / "bakery")
    if not memory.list():
        memory.add("Summaries and reports go step by step: Step 1, Step 2, Step 3.")
        memory.add("This project uses PostgreSQL.")

    print(agent.run("Which is our usual database?", project="bakery").answer)

    task = agent.run("Create a report from my documents and publish it", project="bakery")
    for call in task.calls:
        print(f"{call.id} {call.tool} {call.arguments}: {call.outcome or 'waits for approval'}")
    print(task.status, task.answer or "", task.report, sep="\n")
    for item in task.pending:
        print(f"To go on: remit approve {task.id} {item.id} --store {STORE}")
