"""Run the benchmarks: python dev.py bench [NAME]... Each NAME is a module here that has a `main`."""

import os
import subprocess
import sys
from pathlib import Path

benchmark_names = sys.argv[1:] or sorted(
    path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef main(" in path.read_text()
)
# Use two threads for every library, allow bytecode caching, and let BLAS select its fastest kernels.
excluded_variables = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
env = {name: value for name, value in os.environ.items() if name not in excluded_variables}
env |= dict.fromkeys(("FLOWTOOL_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "2")
for name in benchmark_names:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-c", f"from tests.benchmarks.{name} import main; main()"], env=env, check=True)
