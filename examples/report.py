"""A report from three PDFs, with citations, in the form that a memory asks for.

    python examples/report.py

The model is REMIT_MODEL, or else the embedded one. The bakery and its figures are made up.
"""

from pathlib import Path

from remit import Agent
from remit.knowledge import Knowledge

STORE = "bakery.db"
knowledge = Knowledge(STORE)
agent = Agent(documents=knowledge, memory=knowledge, store=STORE)

if __name__ == "__main__":
    knowledge.project("bakery").add(Path(__file__).parent / "bakery")
    if not (memory := knowledge.memory("project", project="bakery")).list():
        memory.add("Reports have a heading for each subject.")

    task = agent.run(
        "Write a short report on the bakery's sales and costs, with citations.", project="bakery"
    )
    print(task.answer or task.detail, task.report, sep="\n\n")
    for cited in knowledge.citations(task):
        print(f"\n[{cited.text}]", *(passage.text for passage in cited.passages), sep="\n")
