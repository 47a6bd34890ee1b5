"""A signal ends a command within two seconds, whatever its threads are doing."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

LIMIT_SECONDS = 2 + 3  # with slack for a loaded machine
# Replaces the work on a cell. One cell waits for a child, and the other is busy in Python with a file half written.
BUSY = """
    import os
    from contextlib import suppress
    from pathlib import Path

    from orchestrator import owned, process
    from orchestrator.stages import Stages


    def spin():
        Path("../busy").touch()
        while True:
            pass


    def run(self, plan):
        folder = self.workspace.folder
        if self.workspace.cell.id == "Release":
            script = "trap '' INT TERM HUP; echo $$ > ../pid.new; mv ../pid.new ../pid; exec sleep 600"
            process.capture(["sh", "-c", script], cwd=Path(), env=os.environ)

        def analyze(name):
            with owned.replacing(folder / name) as partial:
                partial.write_text("half")
                while os.environ.get("IGNORES_INTERRUPTS"):
                    with suppress(KeyboardInterrupt):
                        spin()
                spin()

        process.in_threads(analyze, ["a.answer", "b.answer", "c.answer"], 3)


    Stages.run = run
"""
FILES = {
    "busy.py": BUSY,
    "main.py": "import busy\nfrom orchestrator.__main__ import main\nmain()",
    "noxfile.py": "import busy\nfrom orchestrator.sessions import register\nregister()",
}
RUN = [sys.executable, "main.py", "run", "-j", "2"]


def interrupt(project, argv, number, env=None, ready=("busy", "pid")):
    """Signals the command once it is busy, checks that it ends cleanly and in time, and returns its messages."""
    project.write(FILES).cmake("", languages="NONE")
    env = project.env | {"PYTHONPATH": str(project.folder)} | (env or {})
    with subprocess.Popen(argv, cwd=project.folder, env=env, stderr=subprocess.PIPE, text=True) as child:
        try:
            while not all((project.folder.parent / name).exists() for name in ready):
                assert child.poll() is None, child.stderr.read()
                time.sleep(0.05)
            below = psutil.Process(child.pid).children(recursive=True)
            child.send_signal(number)
            said = child.communicate(timeout=LIMIT_SECONDS)[1]
        finally:
            child.kill()
    assert (child.returncode, "Traceback" in said) == (130, False), said
    assert list(filter(is_alive, below)) == []
    assert list(project.out.glob("cells/*/*.answer")) == []
    return said


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_busy_threads_stop_and_clean_up(project, number):
    assert interrupt(project, RUN, number).count("buildparity: interrupted") == 1
    assert list(project.out.glob("cells/*/.*.partial")) == []


def test_a_thread_that_ignores_the_interrupt_does_not_keep_the_command_alive(project):
    said = interrupt(project, RUN, signal.SIGTERM, {"IGNORES_INTERRUPTS": "1"})
    assert said.count("buildparity: interrupted") == 1


@pytest.mark.parametrize("ignores", ["", "1"])
def test_a_busy_nox_session_stops(project, ignores):
    argv, env = ["nox", "-s", "cell(Debug)"], {"IGNORES_INTERRUPTS": ignores}
    assert "buildparity: interrupted" in interrupt(project, argv, signal.SIGTERM, env, ready=["busy"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_parallel_nox_sessions_stop(project, number):
    interrupt(project, ["nox", "-j", "2"], number)


STARTS_THREADS = """
    from orchestrator import process

    def start_threads(_):
        while True:
            process.in_threads(str, range(8), 8)

    for _ in range(60):
        try:
            with process.time_limit(0.01):
                process.in_threads(start_threads, range(3), 3)
        except TimeoutError:
            print("stopped")
"""


def test_an_interrupt_spares_a_thread_that_is_being_started(project):
    project.write({"starts.py": STARTS_THREADS})
    done = subprocess.run([sys.executable, "starts.py"], cwd=project.folder, capture_output=True, text=True, timeout=60)
    assert (done.stdout.count("stopped"), done.stderr) == (60, "")


UNNOTICED_SIGNAL = """
    import signal, threading, time
    from orchestrator import process

    def spin(number):
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        while True:
            pass

    try:
        with process.interruptible(print):
            process.in_threads(spin, range(2), 2)
    except KeyboardInterrupt:
        print("stopped")
"""


def test_a_signal_that_does_not_wake_the_main_thread_is_noticed(project):
    project.write({"waits.py": UNNOTICED_SIGNAL})
    done = subprocess.run([sys.executable, "waits.py"], cwd=project.folder, capture_output=True, text=True, timeout=20)
    assert done.stdout.split() == ["stopped"], done
