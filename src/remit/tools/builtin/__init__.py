"""The calculator, and factories of tools for the web, databases, notifications and documents."""
