"""Workers on this host, each a named pipe in a private folder.

A worker keeps its pipe open for reading until all of its processes are dead. So a pipe with no
reader is the kernel's proof that its worker is gone, and a byte written to one is a wake-up.
Where there can be no pipe there is no proof and no hint, and leases and polling take over.
"""

import errno
import os
import stat


class Pipe:
    def __init__(self, path: str) -> None:
        # Named only once it has a reader, or it would look dead.
        unnamed = os.path.join(os.path.dirname(path), "." + os.path.basename(path))
        os.mkfifo(unnamed, 0o600)
        self._fd, self._path = os.open(unnamed, os.O_RDWR | os.O_NONBLOCK), path
        os.rename(unnamed, path)

    def fileno(self) -> int:
        return self._fd

    def read(self) -> str:
        try:
            return os.read(self._fd, 1 << 16).decode("latin-1")
        except BlockingIOError:
            return ""

    def close(self) -> None:
        os.close(self._fd)


class Presence:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.own: set[str] = set()

    def join(self, worker: str) -> Pipe | None:
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            pipe = Pipe(os.path.join(self.folder, worker)) if self._is_ours() else None
        except OSError:
            return None
        self.own.add(worker)
        return pipe

    def forget(self, worker: str) -> None:
        self.own.discard(worker)
        try:
            os.unlink(os.path.join(self.folder, worker))
        except OSError:
            pass

    def notify(self, hints: str) -> list[str]:
        """Sends the hints, if any, to the other workers. Returns those that are dead."""
        dead = []
        try:
            names = os.listdir(self.folder)
        except OSError:
            return []
        for name in names:
            if name in self.own or name[0] == ".":
                continue
            try:
                fd = os.open(f"{self.folder}/{name}", os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
                try:
                    os.write(fd, hints.encode())
                finally:
                    os.close(fd)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    dead.append(name)
        return dead

    def dead(self) -> list[str]:
        return self.notify("") if self._is_ours() else []

    def is_alive(self, worker: str) -> bool:
        """False too for a worker on another host."""
        return os.path.exists(os.path.join(self.folder, worker)) and worker not in self.dead()

    def _is_ours(self) -> bool:
        """Nobody else may be able to plant a false proof."""
        try:
            status = os.lstat(self.folder)
        except OSError:
            return False
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o022
