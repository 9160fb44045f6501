"""Made-up customers: a flow of flowtool, as a script."""

import flowtool
from flowtool.report import as_text

customers = flowtool.node("generate-data", rows=60, dimensions=3, with_group=False)().data

segments = flowtool.node(
    "kmeans",
    k=3,
    names=[
        {
            "name": "Khách lớn",
            "cluster": 0,
            "marks": {
                "x1": -3.09827946,
                "x1 (deviation)": 0.8294569984,
                "x2": -3.87996177,
                "x2 (deviation)": 0.8472509303,
                "x3": 3.685367232,
                "x3 (deviation)": 0.8921282101,
            },
        },
        {
            "name": "Occasional",
            "cluster": 2,
            "marks": {
                "x1": 4.354059518,
                "x1 (deviation)": 0.6360681626,
                "x2": -2.344167205,
                "x2 (deviation)": 0.9588400093,
                "x3": -2.421361406,
                "x3 (deviation)": 0.7974215516,
            },
        },
    ],
)(data=customers)
print(as_text(segments.model))

by_segment = flowtool.node(
    "table-viewer",
    selection=[
        {
            "column": "cluster",
            "labels": ["Khách lớn"],
            "numbers": [0],
            "fit": "3-f5a0f68e",
            "marks": [
                {
                    "x1": -3.09827946,
                    "x1 (deviation)": 0.8294569984,
                    "x2": -3.87996177,
                    "x2 (deviation)": 0.8472509303,
                    "x3": 3.685367232,
                    "x3 (deviation)": 0.8921282101,
                },
            ],
        },
    ],
)(data=segments.data)
print(as_text(by_segment.rows))

by_row = flowtool.node(
    "table-viewer",
    selection=[
        {
            "runs": [[2, 4], [11, 11]],
            "witnesses": [[2, "acf2aa"], [3, "c820ff"], [4, "585652"], [11, "9cf747"]],
            "digest": "fdc33b390bca",
        },
    ],
)(data=segments.data)
print(as_text(by_row.rows))

by_lasso = flowtool.node(
    "scatter-plot",
    selection=[
        {
            "outline": [[0.0, -99.0], [99.0, -99.0], [99.0, 99.0], [0.0, 99.0]],
            "kept": [0.6717239229713268, 0.3103405322463674],
        },
    ],
    projection=True,
)(data=segments.data)

profile = flowtool.node(
    "segment-profile",
    segments=[0],
    anchors=[
        {
            "column": "cluster",
            "labels": ["Khách lớn"],
            "numbers": [0],
            "fit": "3-f5a0f68e",
            "marks": [
                {
                    "x1": -3.09827946,
                    "x1 (deviation)": 0.8294569984,
                    "x2": -3.87996177,
                    "x2 (deviation)": 0.8472509303,
                    "x3": 3.685367232,
                    "x3 (deviation)": 0.8921282101,
                },
            ],
        },
    ],
)(data=segments.data)
print(profile.chart.text())

scores = flowtool.node("evaluate")(data=segments.data).scores
print(scores)
