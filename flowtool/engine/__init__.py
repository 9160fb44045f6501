"""Nodes, flows, the flow file and the runner, without Qt."""

lazy from flowtool.engine.base import DatabaseChange, Info, Node
lazy from flowtool.engine.cache import ResultCache
lazy from flowtool.engine.context import Cancelled, Context
lazy from flowtool.engine.flow import Flow, open_flow
lazy from flowtool.engine.graph import FlowGraph, Link, Note, PlacedNode, Placeholder
lazy from flowtool.engine.layout import compute_layout
lazy from flowtool.engine.node_help import NodeHelp, build_node_help
lazy from flowtool.engine.output_types import ResultView, get_output_presentation, register_output_type
lazy from flowtool.engine.parameter_types import (
    Aggregate,
    Condition,
    ConditionText,
    FormulaText,
    GridRow,
    QueryText,
    SegmentName,
    SegmentNames,
    StructuredParameter,
)
lazy from flowtool.engine.ports import Port
lazy from flowtool.engine.registry import get_node_type, get_node_types, get_plugin_errors, node
lazy from flowtool.engine.result import Result
lazy from flowtool.engine.runner import FlowContext, FlowRunner, compute_cache_keys
lazy from flowtool.engine.variables import substitute_text
lazy from flowtool.engine.write_policy import WritePolicy
lazy from flowtool.parameters import (
    ColumnChanges,
    Columns,
    ColumnWeights,
    Database,
    File,
    FilePath,
    Inferred,
    Parameter,
    param,
)

__all__ = [
    "Aggregate",
    "Cancelled",
    "ColumnChanges",
    "ColumnWeights",
    "Columns",
    "Condition",
    "ConditionText",
    "Context",
    "Database",
    "DatabaseChange",
    "File",
    "FilePath",
    "Flow",
    "FlowContext",
    "FlowGraph",
    "FlowRunner",
    "FormulaText",
    "GridRow",
    "Inferred",
    "Info",
    "Link",
    "Node",
    "NodeHelp",
    "Note",
    "Parameter",
    "PlacedNode",
    "Placeholder",
    "Port",
    "QueryText",
    "Result",
    "ResultCache",
    "ResultView",
    "SegmentName",
    "SegmentNames",
    "StructuredParameter",
    "WritePolicy",
    "build_node_help",
    "compute_cache_keys",
    "compute_layout",
    "get_node_type",
    "get_node_types",
    "get_output_presentation",
    "get_plugin_errors",
    "node",
    "open_flow",
    "param",
    "register_output_type",
    "substitute_text",
]
