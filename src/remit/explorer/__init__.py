"""An agent that learns its way around a web app, to find its faults or to reach a goal."""

from remit.core.screens import Screen
from remit.explorer.actions import Action
from remit.explorer.experiences import Experience, stored_experiences
from remit.explorer.exploring import aexplore, explore
from remit.explorer.learning import Outcome, by_novelty, keep_all
from remit.explorer.policies import Situation, ask_model, at_random, curious
from remit.explorer.reports import write_report
from remit.explorer.results import Exploration, Finding
from remit.explorer.simulated import SimulatedUI

__all__ = [
    "Action",
    "Experience",
    "Exploration",
    "Finding",
    "Outcome",
    "Screen",
    "SimulatedUI",
    "Situation",
    "aexplore",
    "ask_model",
    "at_random",
    "by_novelty",
    "curious",
    "explore",
    "keep_all",
    "stored_experiences",
    "write_report",
]
