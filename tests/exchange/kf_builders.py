"""Builders of Weka KnowledgeFlow files for tests."""

import json

from flowtool.engine import FlowRunner, WritePolicy
from flowtool.exchange import read_kf

FLOW_DIRECTORY = "${Internal.knowledgeflow.directory}"


def make_step(class_name, name, to=None, at=None, **properties):
    entry = {"class": f"weka.knowledgeflow.steps.{class_name}", "properties": {"name": name, **properties}}
    return entry | {"connections": to or {}} | ({"coordinates": at} if at else {})


def make_option_handler(java_class, options=""):
    return {"type": "optionHandler", "class": java_class, "options": options}


def make_loader(path, to, options="", name="load"):
    class_name = "CSVLoader" if str(path).endswith(".csv") else "ArffLoader"
    settings = {"type": "loader", "class": f"weka.core.converters.{class_name}", "filePath": str(path)}
    settings |= {"useRelativePath": False} | ({"options": options} if class_name == "CSVLoader" else {})
    return make_step("Loader", name, to, loader=settings)


def make_filter(class_name, options, to, name=None):
    return make_step(
        "Filter",
        name or class_name,
        to,
        filter=make_option_handler(f"weka.filters.unsupervised.attribute.{class_name}", options),
    )


def make_clusterer(class_name, options, to=None, name="cluster"):
    return make_step("Clusterer", name, to, clusterer=make_option_handler(f"weka.clusterers.{class_name}", options))


def make_saver(name, options="-decimal 6", class_name="ArffSaver", directory=FLOW_DIRECTORY, by_relation=False):
    settings = {"type": "saver", "class": f"weka.core.converters.{class_name}", "filePath": "", "dir": directory}
    settings |= {"prefix": name, "options": options, "useRelativePath": False}
    return make_step("Saver", name, saver=settings, relationNameForFilename=by_relation)


def write_kf(directory, *steps):
    path = directory / "flow.kf"
    path.write_text(json.dumps({"flow_name": "test", "steps": steps}))
    return path


def copy_with_unsupported_classifier(kf_directory, path):
    """Write the example with a J48 branch to `path`, with a classifier that becomes a placeholder."""
    text = (kf_directory / "weather-with-classifier.kf").read_text().replace("trees.J48", "rules.PART")
    path.write_text(text.replace(FLOW_DIRECTORY, kf_directory.as_posix()))
    return path


def import_steps(directory, *steps):
    return read_kf(write_kf(directory, *steps))


def run_flow(flow):
    """Run `flow` and return every node's result by ID, including failures."""
    return {node_id: result for node_id, _, result in FlowRunner(flow, WritePolicy(overwrite_anywhere=True))}
