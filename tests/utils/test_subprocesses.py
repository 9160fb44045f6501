from flowtool.utils.subprocesses import start_python_subprocess, stop_subprocess

SCRIPT = """
import sys, threading
from flowtool.utils.subprocesses import exit_when_stdin_closes
exit_when_stdin_closes()
print(len(sys.stdin.read()), flush=True)
threading.Event().wait()
"""


def test_subprocess_leaves_descriptor_0_free_and_exits_when_its_pipe_closes():
    process = start_python_subprocess("-c", SCRIPT)
    try:
        assert process.stdout.readline().strip() == b"0"
        assert process.poll() is None
        process.stdin.close()
        assert process.wait(60) == 1
    finally:
        stop_subprocess(process)
