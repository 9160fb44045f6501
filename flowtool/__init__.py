"""Wire a flow, load customer data, and see who is in which cluster."""

lazy from flowtool.data import Table
lazy from flowtool.engine import Flow, node
lazy from flowtool.errors import FlowtoolError, FlowtoolWarning
lazy from flowtool.io import load, save
lazy from flowtool.model import Model, load_model
lazy from flowtool.store import configure

__all__ = [
    "Flow",
    "FlowtoolError",
    "FlowtoolWarning",
    "Model",
    "Table",
    "configure",
    "load",
    "load_model",
    "node",
    "save",
]
