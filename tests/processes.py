"""Running the project's scripts as a user would."""

import os
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def start(*command, cwd=None, **variables):
    environment = {
        **os.environ,
        'PYTHON': sys.executable,
        'OMP_NUM_THREADS': '1',
        'CUDA_VISIBLE_DEVICES': '',
        **{name: str(value) for name, value in variables.items()},
    }
    return subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    """The output of a process that must end with ``status``."""
    try:
        output = process.communicate(timeout=400)[0]
    finally:
        process.terminate()
    assert process.returncode == status, output[-4000:]
    return output


def run(*command, **options):
    return finish(start(*command, **options))


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return probe.getsockname()[1]
