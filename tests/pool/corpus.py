"""Entries that a plain fork gets wrong. Each has a function `work(n)`, and says how its jobs should start."""

from typing import NamedTuple


class Case(NamedTuple):
    start: str
    source: str
    # Random results cannot agree, so only how many of them differ is compared.
    is_random: bool = False


def drawing(start, setup, draw):
    return Case(start, f"{setup}\ndef work(n): return {draw}", is_random=True)


CORPUS = {
    "rotating log": Case(
        "fork",
        """
        import logging.handlers
        log = logging.Logger("app")
        log.addHandler(logging.handlers.RotatingFileHandler("app.log", maxBytes=50, backupCount=9))
        def work(n): log.error("%s", str(n) * 20)
        """,
    ),
    "log handler that writes when closed": Case(
        "fork",
        """
        import logging
        class Batching(logging.Handler):
            lines = []
            def emit(self, record): self.lines.append(record.msg)
            def close(self): [note("sent", line) for line in self.lines]
        log = logging.Logger("app")
        log.addHandler(Batching())
        def work(n): log.error(n)
        """,
    ),
    "file that the last job renamed": Case(
        "fork",
        """
        out = open("current", "a")
        def work(n):
            out.write(f"{n}\\n")
            os.rename("current", f"done-{n}") if n % 2 else None
        """,
    ),
    "reader": Case(
        "fork", "file = open(__file__, 'rb', 0); file.read(2)\ndef work(n): return file.read(9).hex()"
    ),
    "lock that a job takes and keeps": Case(
        "fork",
        """
        import fcntl
        lock = open("lock", "w")
        def work(n):
            with open("lock") as other:
                fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        """,
    ),
    "gzip at import": Case(
        "reimport", "import gzip\nout = gzip.open('a.gz', 'at')\ndef work(n): out.write(str(n))"
    ),
    "zip at import": Case(
        "reimport",
        "import zipfile\nout = zipfile.ZipFile('a.zip', 'a')\ndef work(n): out.writestr(str(n), 'x')",
    ),
    "binary file written over": Case(
        "reimport", "out = open('last', 'wb')\ndef work(n): out.write(bytes([n]))"
    ),
    "exit hook": Case(
        "fork",
        """
        import atexit
        rows = []
        atexit.register(lambda: open("last", "w").write(str(rows)))
        atexit.register(lambda: [note("rows", row) for row in rows])
        def work(n): rows.append(n)
        """,
    ),
    "finalizer": Case(
        "fork",
        """
        import weakref
        rows = []
        weakref.finalize(note, lambda: [note("rows", row) for row in rows])
        def work(n): rows.append(n)
        """,
    ),
    "exit hook that deletes": Case(
        "reimport",
        """
        import atexit, shutil, tempfile
        folder = tempfile.mkdtemp()
        @atexit.register
        def publish():
            for name in os.listdir(folder):
                shutil.copy(f"{folder}/{name}", ".")
            shutil.rmtree(folder)
        def work(n):
            note(f"{folder}/{n}", n)
            return os.listdir(folder)
        """,
    ),
    "one name in a temporary folder": Case(
        "reimport",
        """
        import tempfile
        scratch = tempfile.TemporaryDirectory()
        def work(n):
            note(path := os.path.join(scratch.name, "part"), n)
            return open(path).read()
        """,
    ),
    "__del__": Case(
        "reimport",
        """
        import builtins
        class Buffer(list):
            def __del__(self, open=builtins.open):
                with open("rows", "a") as file:
                    file.writelines(self)
        rows = Buffer()
        def work(n): rows.append(str(n))
        """,
    ),
    "writers left open": Case(
        "fork",
        """
        import bz2, gzip, lzma, zipfile
        kept = []
        def work(n):
            for module, suffix in (gzip, "gz"), (bz2, "bz2"), (lzma, "xz"):
                kept.append(module.open(f"{n}.{suffix}", "wt"))
                kept[-1].write("text")
            kept.append(zipfile.ZipFile(f"{n}.zip", "w"))
            kept[-1].writestr("name", "text")
        """,
    ),
    "compiled writers left open": Case(
        "fork",
        """
        import ctypes, h5py
        libc, kept = ctypes.CDLL(None), []
        libc.fopen.restype = ctypes.c_void_p
        def work(n):
            kept.append(h5py.File(f"{n}.h5", "w"))
            kept[0]["x"] = [n, 2]
            libc.fputs(b"text", ctypes.c_void_p(libc.fopen(b"%d.txt" % n, b"w")))
        """,
    ),
    "own temporary folder": Case(
        "fork",
        """
        import tempfile
        os.makedirs("big", exist_ok=True)
        tempfile.tempdir = os.path.abspath("big")
        def work(n): return os.path.relpath(tempfile.gettempdir())
        """,
    ),
    "own TMPDIR": Case("fork", "os.environ['TMPDIR'] = '/var/tmp'\ndef work(n): return os.environ['TMPDIR']"),
    "environment": Case(
        "fork", "def work(n): return [name for name in os.environ if name.startswith('LD_')]"
    ),
    "idle connection pool": Case(
        "fork",
        """
        import sqlalchemy
        engine = sqlalchemy.create_engine("sqlite:///" + os.environ["DATABASE"])
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS t (n)")
        def work(n):
            with engine.begin() as connection:
                connection.exec_driver_sql(f"INSERT INTO t VALUES ({n})")
                return connection.exec_driver_sql("SELECT count(*) FROM t").scalar()
        """,
    ),
    "pooled connection with a setting": Case(
        "reimport",
        """
        import sqlalchemy
        engine = sqlalchemy.create_engine("sqlite:///" + os.environ["DATABASE"])
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        def work(n):
            with engine.connect() as connection:
                return connection.exec_driver_sql("PRAGMA foreign_keys").scalar()
        """,
    ),
    "progress bar": Case(
        "fork", "from tqdm import tqdm\nlist(tqdm('ab'))\ndef work(n): return sum(tqdm([n, 1]))"
    ),
    "setting before an import": Case(
        "reimport",
        """
        os.environ["POLARS_MAX_THREADS"] = "3"
        import polars
        polars.DataFrame({"a": [1] * 9999}).group_by("a").len()
        def work(n): return polars.thread_pool_size()
        """,
    ),
    "own Random": drawing("fork", "import random; rng = random.Random()", "rng.random()"),
    "seeded in a function": drawing(
        "fork", "import random\ndef seed_all(seed): random.seed(seed)\nseed_all(4_2)", "random.random()"
    ),
    "small random seed": drawing(
        "reimport", "import random, secrets; rng = random.Random(secrets.randbits(30))", "rng.random()"
    ),
    "spawned generators": drawing(
        "fork", "import numpy; rng = numpy.random.default_rng().spawn(2)[1]", "rng.random()"
    ),
    "cached normal variate": drawing(
        "fork", "import numpy; rng = numpy.random.RandomState(); rng.randn()", "rng.randn()"
    ),
    "legacy seed from the clock": drawing(
        "reimport",
        "import numpy; seed = time.time_ns() % 2**30; rng = numpy.random.RandomState(seed)",
        "rng.random()",
    ),
    "C's generator": drawing(
        "reimport",
        "import ctypes; libc = ctypes.CDLL(None); libc.srand(time.time_ns() % 2**30)",
        "libc.rand()",
    ),
}
