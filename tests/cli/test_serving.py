import subprocess
import sys

_SLOW_HANDLER = """
import signal, time
from runner_cli.serving import Service

def outlast_the_pause(*_):
    end = time.monotonic() + 0.15
    while time.monotonic() < end:
        pass

with Service(None, "30s", "1s") as service:
    signal.signal(signal.SIGALRM, outlast_the_pause)
    signal.setitimer(signal.ITIMER_REAL, 0.003)
    assert service.pause()
"""


def test_a_pause_ends_though_a_signal_handler_outlasts_it():
    subprocess.run([sys.executable, "-c", _SLOW_HANDLER], check=True, timeout=30)
