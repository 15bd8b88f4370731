"""A shop's refund desk, with made-up orders. No money moves.

remit run "Order 1042 arrived broken. Refund what was paid." --agent examples/refunds.py
"""

from remit import Agent, ToolError, tool

ORDERS = {
    1041: {"item": "Steel kettle", "paid": 39.0},
    1042: {"item": "Cast iron teapot", "paid": 54.5},
}


@tool(effect="read", trusted=True)
def find_order(order: int) -> dict:
    """Look up an order's item, and what was paid."""
    if order not in ORDERS:
        raise ToolError(f"There is no order {order}.")
    return ORDERS[order]


@tool(effect="irreversible", once=["order"])
def refund(order: int, amount: float) -> str:
    """Pay an amount back to an order's buyer."""
    return f"Refunded {amount:.2f} euros for order {order}."


agent = Agent(tools=[find_order, refund])
