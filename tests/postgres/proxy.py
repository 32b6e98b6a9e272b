"""A loopback proxy that can lose one message, with its connection, or fall silent."""

import select
import socket
import threading


class Proxy:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        # The next request, or answer, that holds all of these is lost.
        self.lose = {"request": None, "answer": None}
        self.cuts = 0
        self.silent = self._closing = False
        self._peers = {}
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        for each in (self._listener, *self._peers):
            each.close()

    def _serve(self):
        while not self._closing:
            for ready in select.select([self._listener, *self._peers], [], [], 0.02)[0]:
                if ready is self._listener:
                    client, server = self._listener.accept()[0], socket.create_connection(self._target)
                    self._peers.update({client: (server, "request"), server: (client, "answer")})
                elif ready in self._peers:
                    self._relay(ready, *self._peers[ready])

    def _relay(self, source, sink, kind):
        try:
            data = source.recv(1 << 20)
            if (marks := self.lose[kind]) and all(mark in data for mark in marks):
                self.lose[kind] = None
                self.cuts += 1
            elif data:
                if not self.silent:
                    sink.sendall(data)
                return
        except ConnectionError:
            pass
        for each in (source, sink):
            del self._peers[each]
            each.close()
