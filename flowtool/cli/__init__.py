"""The command-line interface."""

lazy from flowtool.cli.data_commands import apply_model_to_file, cluster_file, convert_file, convert_model_to_sql
lazy from flowtool.cli.flow_commands import convert_flow, run_flow
lazy from flowtool.cli.precompile import compile_kernels
lazy from flowtool.cli.reference import describe_nodes
lazy from flowtool.cli.train_command import train_on_file
lazy from flowtool.cli.version import format_version

__all__ = [
    "apply_model_to_file",
    "cluster_file",
    "compile_kernels",
    "convert_file",
    "convert_flow",
    "convert_model_to_sql",
    "describe_nodes",
    "format_version",
    "run_flow",
    "train_on_file",
]
