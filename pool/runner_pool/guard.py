"""The root of a pool's processes. It runs no user code, so it can always clean up.

When the supervisor's end of their socket closes, for any reason, the guard kills everything below
it. It holds the supervisor's locks until then, so nobody takes over a job that still runs.
"""

import os
import sys

from runner_pool import boot, frames, messages, plan, procs, scratch, signals, slot
from runner_pool.template import Template


def main() -> None:
    folder, config, (supervisor_fd, template_fd, *locks) = boot.arguments()
    signals.block()
    procs.adopt_orphans()
    supervisor = frames.Channel(supervisor_fd)

    def run_template(chosen: plan.Plan | None) -> int:
        if (pid := os.fork()) == 0:
            try:
                for fd in (supervisor_fd, *locks):
                    os.close(fd)
                Template(folder, config, template_fd).run(chosen)
            except ConnectionError:
                os._exit(0)  # the supervisor no longer wants it
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)
        return _watch(supervisor, pid, folder)

    try:
        code = run_template(None)
        if chosen := plan.read(folder):
            procs.kill_descendants()
            code = run_template(chosen)
        os.close(template_fd)
        supervisor.send(messages.encode(messages.TemplateDied(code)))
        _watch(supervisor, 0, folder)
    except (EOFError, ConnectionError):
        pass
    finally:
        procs.kill_descendants()
        scratch.remove(folder)
        if config["short_folder"]:
            scratch.remove(config["short_folder"])
    os._exit(0)


def _watch(supervisor: frames.Channel, template_pid: int, folder: str) -> int:
    """Serves the supervisor until that template ends, and returns its exit code."""
    # After the fork, which stops threads such as OpenBLAS's. They do not block the signal.
    signals.signal_on_input(supervisor.fd)
    while True:
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == template_pid:
                    return os.waitstatus_to_exitcode(reaped[1])
        except ChildProcessError:
            pass
        try:
            while True:
                for message in map(messages.decode, supervisor.read()):
                    assert isinstance(message, messages.CleanUp)
                    procs.wait_for_reparenting(message.dead_slot)
                    procs.kill_descendants(exclude={template_pid, *message.live_slots})
                    scratch.remove(slot.tmp_folder(folder, message.dead_slot))
                    supervisor.send(messages.encode(messages.CleanedUp(message.dead_slot)))
        except BlockingIOError:
            signals.next_event()
