"""A script that runs scikit-learn's t-SNE once. It is started by file path and does not import flowtool.

stdin holds a line with the row count, then the distance matrix and the initial coordinates. stdout receives the final
coordinates. All arrays are float32.
"""

import sys

import numpy as np
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

_MAX_PERPLEXITY = 30

if __name__ == "__main__":
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    row_count = int(source.readline())
    distances, initial_coordinates = (
        np.frombuffer(source.read(4 * row_count * width), np.float32).reshape(row_count, width).copy()
        for width in (row_count, 2)
    )
    perplexity = min(_MAX_PERPLEXITY, (row_count - 1) / 3)
    estimator = TSNE(perplexity=perplexity, metric="precomputed", init=initial_coordinates, random_state=0)
    with threadpool_limits(1):  # the order of parallel sums varies, and t-SNE amplifies the rounding errors
        sink.write(estimator.fit_transform(distances).astype(np.float32).tobytes())
    sink.flush()
