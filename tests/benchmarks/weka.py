"""Weka as a baseline. Set WEKA_JARS to its jar directory, such as weka/lib of python-weka-wrapper3."""

import os
import subprocess
import tempfile
from pathlib import Path

import flowtool

HAS_WEKA = "WEKA_JARS" in os.environ
_CLASSIFIER_PROGRAM = """
    var train = new weka.core.Instances(new java.io.FileReader(args[0]));
    var test = new weka.core.Instances(new java.io.FileReader(args[1]));
    train.setClass(train.attribute("class"));
    test.setClass(test.attribute("class"));
    var classifier = weka.classifiers.AbstractClassifier.forName(args[2], weka.core.Utils.splitOptions(args[3]));
    long start = System.nanoTime();
    classifier.buildClassifier(train);
    System.out.println((System.nanoTime() - start) / 1e9);
    var evaluation = new weka.classifiers.Evaluation(train);
    evaluation.evaluateModel(classifier, test);
    System.out.println(evaluation.pctCorrect() / 100);
    System.out.print(classifier);
"""


def run_java(statements, *arguments):
    """Run the Java `statements`, which receive `arguments` as `args`, and return their standard output."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "Peer.java")
        source.write_text(
            f"class Peer {{ public static void main(String[] args) throws Exception {{ {statements} }} }}"
        )
        options = ["-Xmx8g", "-Dweka.packageManager.offline=true", "-cp", os.environ["WEKA_JARS"] + os.sep + "*"]
        return subprocess.run(["java", *options, source, *arguments], check=True, capture_output=True, text=True).stdout


def run_weka_classifier(class_name, options, tables):
    """Fit on the first of `tables` and test on the second. Return the seconds, the accuracy and the model's text."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.arff") for name in ("train", "test")]
        for table, path in zip(tables, paths, strict=True):
            flowtool.save(table, path)
        output = run_java(_CLASSIFIER_PROGRAM, *paths, f"weka.classifiers.{class_name}", options)
    seconds, accuracy, text = output.split("\n", 2)
    return float(seconds), float(accuracy), text
