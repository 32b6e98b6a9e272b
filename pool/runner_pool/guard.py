"""The root of a pool's processes. It runs no user code, so it can always clean up.

When the supervisor's end of their socket closes, for any reason, the guard kills everything below
it. It holds the supervisor's locks until then, so nobody takes over a job that still runs.
"""

import os

from runner_pool import boot, frames, messages, procs, scratch, signals, slot, template


def main() -> None:
    folder, config, (supervisor_fd, template_fd, *locks) = boot.arguments()
    signals.block()
    procs.adopt_orphans()
    template_pid = os.fork()
    if template_pid == 0:
        for fd in (supervisor_fd, *locks):
            os.close(fd)
        try:
            template.start(folder, config, template_fd)
        except ConnectionError:
            os._exit(0)  # the supervisor no longer wants it
    os.close(template_fd)
    try:
        _watch(frames.Channel(supervisor_fd), template_pid, folder)
    except (EOFError, ConnectionError):
        pass
    finally:
        procs.kill_descendants()
        scratch.remove(folder)
    os._exit(0)


def _watch(supervisor: frames.Channel, template_pid: int, folder: str) -> None:
    signals.signal_on_input(supervisor.fd)
    while True:
        signals.next_event()
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == template_pid:
                    code = os.waitstatus_to_exitcode(reaped[1])
                    supervisor.send(messages.encode(messages.TemplateDied(code)))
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
            pass
