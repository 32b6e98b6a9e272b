import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from runner import task
from runner.execution import entries
from runner.execution.fingerprint.bytecode import mutated_names
from runner.execution.fingerprint.digests import fingerprint, fingerprints
from tests.support import write

HEAD = "import dataclasses, enum, functools, os, re, time\nfrom runner import task\n"
WORK = "\n@task\ndef work(x): return "


@pytest.fixture
def load(tmp_path):
    """Loads the task `work` from a new folder. `--- name` in the text starts another file."""
    numbers, path = itertools.count(), list(sys.path)

    def forget():
        sys.path[:] = path
        for name, module in list(sys.modules.items()):
            if str(tmp_path) in str(object.__getattribute__(module, "__dict__").get("__spec__")):
                del sys.modules[name]

    def load(text, name="entry.py"):
        forget()
        folder = tmp_path / f"folder{next(numbers)}"
        return entries.load(entries.locate(f"{lay_out(folder, text, name)}:work"))[0]

    yield load
    forget()


def lay_out(folder, text, name="entry.py"):
    first, *others = textwrap.dedent(text).split("\n--- ")
    for each in others:
        write(folder / each.partition("\n")[0], HEAD + each.partition("\n")[2])
    return write(folder / name, HEAD + first)


def versions(text):
    """`«a|b»` is `a` in the first and `b` in the second."""
    parts = text.replace("»", "«").split("«")
    return ["".join(p.split("|")[side] if n % 2 else p for n, p in enumerate(parts)) for side in (0, 1)]


def in_notebook(text):
    exec(compile(HEAD + textwrap.dedent(text), "<cell>", "exec"), space := {"__name__": "__main__"})
    return space["work"]


def python(*arguments, **env):
    done = subprocess.run([sys.executable, *arguments], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


# These need no source.
EDITS = [
    WORK + "x + «1|2»",
    WORK + "x + «1|1.0»",
    WORK + "[y «+|-» 1 for y in x]",
    WORK + "dict(«a|b»=1)",
    "@task\ndef work(x, n=«1|2»): return n",
    "@task\ndef work(x, *, n=«1|2»): return n",
    "@task\ndef work(x):\n try: x()\n except «OSError|KeyError»: pass",
    "def f(): return g()\ndef g(): return «1|2» or f()" + WORK + "f()",
    "@functools.cache\ndef f(): return «1|2»" + WORK + "f()",
    "def d(f): return functools.wraps(f)(lambda x: f(x) + «1|2»)\n@task\n@d\ndef work(x): return x",
    "def d(n): return lambda f: functools.wraps(f)(lambda x: f(x) + n)\n@task\n@d(«1|2»)\ndef work(x): pass",
    "class A:\n def m(self): return «1|2»\nclass B(A): pass" + WORK + "B().m()",
    "class A:\n n = «1|2»" + WORK + "A.n",
    "class A:\n @property\n def p(self): return «1|2»" + WORK + "A().p",
    "class A:\n @staticmethod\n def s(): return «1|2»" + WORK + "A.s()",
    "class A:\n def __call__(self): return «1|2»\na = A()" + WORK + "a()",
    "class A:\n def __init__(self, n): self.n = n\na = A(«1|2»)" + WORK + "a.n",
    "class A:\n def fit(self, n): self.n = n\na = A()\na.fit(«1|2»)" + WORK + "a.n",
    "class A: n = 1\nA.n = «2|3»" + WORK + "A.n",
    "class E(enum.Enum):\n A = «1|2»" + WORK + "E(x)",
    "@dataclasses.dataclass\nclass S:\n n: «int|str»\n@task(schema=S)\ndef work(x): pass",
    "@dataclasses.dataclass\nclass S:\n n: int = «1|2»\n@task(schema=list[S])\ndef work(x): pass",
    "import pydantic\nclass S(pydantic.BaseModel):\n n: int = «1|2»\n@task(schema=S)\ndef work(x): pass",
    "import msgspec\nclass S(msgspec.Struct):\n n: int = «1|2»\n@task(schema=S)\ndef work(x): pass",
    "@task\ndef kid(x): return «1|2»\n@task(children=[kid])\ndef work(x): pass",
    "@task\ndef other(x): return «1|2»" + WORK + "other(x)",
    "@task(version='«1|2»')\ndef other(x): pass" + WORK + "other(x)",
    "def f(): return «1|2»\nOPS = {'f': f}" + WORK + "OPS[x]()",
    "OPS = {'«a|b»': lambda: 1, '«b|a»': lambda: 2}" + WORK + "OPS[x]()",
    "def f(n): return «1|2»\ng = functools.partial(f, 1)" + WORK + "g()",
    "def f(n): return n\ng = functools.partial(f, «1|2»)" + WORK + "g()",
    "def f(): pass\nf.n = «1|2»" + WORK + "f.n",
    "def make(n): return task(name='work')(lambda x: n)\nwork = make(«1|2»)",
    "@functools.singledispatch\ndef f(x): pass\n@f.register(int)\ndef _(x): return «1|2»" + WORK + "f(x)",
    "SCALE = «100|200»" + WORK + "SCALE",
    "A = «1|2»\nB = int(A)" + WORK + "B",
    "RX = re.compile('«a|b»')" + WORK + "RX",
    "TABLE = {}\nTABLE['x'] = «1|2»" + WORK + "TABLE",
    "TABLE = {}\nfor n in range(«1|2»): TABLE.update({n: n})" + WORK + "TABLE",
    "TABLE = dict()\ndef fill(t): t['x'] = «1|2»\nfill(TABLE)" + WORK + "TABLE",
    "def setup():\n global N\n N = «1|2»\nsetup()" + WORK + "N",
    "R = {}\ndef register(f): R[f.__name__] = f\n@register\ndef a(): return «1|2»" + WORK + "R[x]()",
    "R = {}\ndef on(k): return lambda f: R.update({k: f})\n@on('«a|b»')\ndef a(): pass" + WORK + "R[x]()",
]
SOURCE_EDITS = [
    "import io\ndef load(p): return io.StringIO(p)\nMODEL = load('«a|b».bin')" + WORK + "MODEL",
    "import io\ndef load(): return io.StringIO('«a|b»')\nMODEL = load()" + WORK + "MODEL",
    "import io\ndef make(m): return lambda x: m\nwork = task(name='work')(make(io.StringIO('«a|b»')))",
    "@functools.lru_cache(typed=«True|False»)\ndef f(): pass" + WORK + "f()",
    "def mark(f):\n «pass|print»\n return f\n@task\n@mark\ndef work(x): pass",
    "@task\ndef work(x, n=os.environ.get('«A|B»')): pass",
    "seen = [«1|2»]" + WORK + "seen.append(x)",
    "from math import «floor|ceil» as f" + WORK + "f(x)",
    "def a(): return «1|2»" + WORK + "globals()[x]()",
    "class I:\n n: «int|str»\nclass S:\n i: 'I'\n@task(schema=S)\ndef work(x): pass",
    "import helpers" + WORK + "helpers.f()\n--- helpers.py\ndef f(): return «1|2»",
    "import helpers" + WORK + "getattr(helpers, x)()\n--- helpers.py\ndef f(): return «1|2»",
    "from helpers import f" + WORK + "f()\n--- helpers.py\nN = int(«1|2»)\ndef f(): return N",
    "from helpers import *" + WORK + "N\n--- helpers.py\nN = int(«1|2»)",
    "import helpers\nhelpers.N = «1|2»" + WORK + "helpers.f()\n--- helpers.py\nN = int()\ndef f(): return N",
    "from h import f, put\nput(«1|2»)"
    + WORK
    + "f()\n--- h.py\nN = []\ndef put(n): N.append(n)\nf = lambda: N",
    "import pkg.sub" + WORK + "pkg.sub.f()\n--- pkg/sub.py\ndef f(): return «1|2»",
    "@task\ndef work(x):\n import late\n return late.f()\n--- late.py\nN = «1|2»\ndef f(): return N",
    "@task\ndef work(x):\n import p.a as a\n return lambda: a.f()\n--- p/a.py\ndef f(): return «1|2»",
    "@task\ndef work(x):\n from p import f\n f()\n--- p/__init__.py\nfrom .a import f\n--- p/a.py\nf = «1|2»",
]
NEEDLESS = [
    "«|# note\n\n\n»@task\ndef work(x):\n« |\n 'Doc.'\n # note\n\n »return x, None, 'a'",
    "@task\ndef work(x):\n«| 'Doc.'\n» class A:\n«|  'Doc.'\n\n»  n = 1\n return A",
    "class A:\n«| 'Doc.'\n\n» def m(self):\n«|  'Doc.'\n»  return 1" + WORK + "A()",
    "@task\ndef work(x, y=1): return max(«x, y|\n x,\n y,\n»)",
    "«def f(): pass\ndef g(): pass|def g(): pass\ndef f(): pass»" + WORK + "f(), g()",
    "def unused(): return «1|2»\nUNUSED = «1|2»" + WORK + "x",
    "x = int(«1|2»)" + WORK + "x",
    "@task\ndef other(x): return «1|2»" + WORK + "x",
    "@task«|(timeout_ms=5, memory='1GB', retry=print, max_attempts=2, cron='* * * * *')»\ndef work(x): 1",
    "@task(timeout_ms=«1|2»)\ndef other(x): pass" + WORK + "other(x)",
    "@task(version='1')\ndef other(x): return «1|2»" + WORK + "other(x)",
    "N = 1\nprint(N, «1|2»)" + WORK + "N",
]
NEEDLESS_IN_ENTRIES = [
    "N = int(1)" + WORK + "N\nif __name__ == '__main__':\n N = «2|3»",
    "START = time.time_ns()\nHERE = __file__" + WORK + "START, HERE, __name__",
    "@task\ndef work(x, start=time.time_ns()): pass",
    "class A:\n start = time.time_ns()" + WORK + "A",
    "class A:\n def __init__(self): self.t = time.time_ns()\na = A()" + WORK + "a",
    "T = {}\nT['t'] = time.time_ns()" + WORK + "T",
    "T = None\ndef setup():\n global T\n T = time.time_ns()\nsetup()" + WORK + "T",
    "import h\nh.T = time.time_ns()" + WORK + "h.T\n--- h.py\nT = 0",
    "from h import T" + WORK + "T\n--- h.py\nT = time.time_ns()",
    "from math import floor«|, ceil»" + WORK + "floor(x)",
    "def f(x): pass\nother = task(«|timeout_ms=2»)(f)" + WORK + "other(x)",
    "import h" + WORK + "h.f()\n--- h.py\ndef f(): pass\ndef g(): return «1|2»",
    "@task\ndef work(x):\n import h\n h.f()\n--- h.py\ndef f():\n«| 'Doc.'\n» return 1\nN = «1|2»",
    "import sys\nsys.path.append(os.path.dirname(__file__) + '/site-packages')\n"
    + "import lib\nfrom lib import f, N"
    + WORK
    + "f(), lib.f(), N\n--- site-packages/lib.py\nN = «1|2»\ndef f(): return «1|2»",
]
VALUES = [
    "V = «1|True»",
    "V = {'a': [1, {«2|3»}]}",
    "V = 10 ** 5000 + «1|2»",
    "import pathlib; V = pathlib.Path('«a|b»')",
    "import argparse; V = argparse.Namespace(n=«1|2»)",
    "import datetime; V = datetime.datetime(2030, 1, «1|2», tzinfo=datetime.UTC)",
    "V = dataclasses.make_dataclass('C', ['n'], slots=True)(«1|2»)",
    "import numpy; V = numpy.zeros(5000); V[2500] = «1|2»",
    "import numpy; V = numpy.zeros((«2, 3|3, 2»)).T",
    "import pandas; V = pandas.DataFrame({'a': [1, 2], 'b': ['x', '«y|z»']})",
    "import polars; V = polars.DataFrame({'a': [1, «2|3»]})",
    "V = [«1|2»]\nfor _ in range(5000): V = [V]",
    "V = [«1|2»]; V += [V, V]",
]
SELF_CHANGING = [
    "calls = []" + WORK + "calls.append(x)",
    "cache = {}\ndef f(k): cache[k] = 1" + WORK + "f(x)",
    "n = 0\n@task\ndef work(x):\n global n\n n += 1",
    "@task\ndef work(x):\n global made\n made = [x]\n return made",
    "def make():\n n = 0\n def work(x):\n  nonlocal n\n  n += 1\n return work\nwork = task(make())",
    "@task\ndef work(x, memo={}): memo[x] = 1",
    "class A:\n n = 0\n@task\ndef work(x): A.n += 1",
    "class A:\n def __init__(self): self.n = 0\n def hit(self): self.n += 1\na = A()" + WORK + "a.hit()",
    "class A:\n @functools.cached_property\n def p(self): return 1\na = A()" + WORK + "a.p",
    "import argparse\na = argparse.Namespace(seen=[], n=0)\n@task\ndef work(x): a.seen.append(x); a.n += 1",
    "@functools.cache\ndef f(x): return x" + WORK + "f(x)",
]


@pytest.mark.parametrize("text", EDITS + SOURCE_EDITS)
def test_an_edit_that_the_task_can_reach_changes_the_code(load, text):
    before, again, after = [fingerprint(load(versions(text)[side])) for side in (0, 0, 1)]
    assert before.code == again.code != after.code
    assert before.state != after.state


@pytest.mark.parametrize("text", EDITS + [each + WORK + "V" for each in VALUES])
def test_so_does_an_edit_or_a_new_value_in_a_notebook(text):
    before, again, after = [fingerprint(in_notebook(versions(text)[side])) for side in (0, 0, 1)]
    assert before == again
    assert before.code != after.code


@pytest.mark.parametrize("text", NEEDLESS + NEEDLESS_IN_ENTRIES)
def test_other_edits_and_another_name_leave_the_code_alone(load, text):
    before, after = versions(text)
    assert fingerprint(load(before)).code == fingerprint(load(after, "renamed.py")).code
    if text in NEEDLESS:
        assert fingerprint(in_notebook(before)).code == fingerprint(in_notebook(after)).code


@pytest.mark.parametrize("text", SELF_CHANGING)
def test_running_a_task_leaves_its_fingerprint_alone(load, text):
    for work in (load(text), in_notebook(text)):
        before = fingerprint(work)
        work(1)
        assert fingerprint(work) == before


def test_a_module_counts_alike_before_and_after_the_task_imports_it(load):
    work = load("@task\ndef work(x):\n import late\n return late.f()\n--- late.py\nN = 1\ndef f(): return N")
    before = fingerprint(work)
    assert "late" not in sys.modules
    work(1)
    assert fingerprint(work) == before


def test_a_table_whose_methods_make_new_tables_still_counts():
    text = "import polars\nV = polars.DataFrame({'a': [«1|2»]})" + WORK + "V.sort('a')"
    assert len({fingerprint(in_notebook(each)).code for each in versions(text)}) == 2


def test_the_state_holds_the_values_that_an_entry_computes(load, monkeypatch):
    def with_rate(rate, version=None, factor=1):
        monkeypatch.setenv("LR", rate)
        text = f"LR = float(os.environ['LR'])\n@task(version={version!r})\ndef work(x): return LR * {factor}"
        return fingerprint(load(text))

    for version in (None, "1"):
        first, same, other = with_rate("1", version), with_rate("1.0", version), with_rate("2", version)
        assert first == same and first.code == other.code and first.state != other.state
    assert with_rate("1", "1") == with_rate("1", "1", factor=2)
    assert not set(with_rate("1", "1")) & set(with_rate("1", "2"))


def test_it_describes_what_is_loaded_and_not_a_later_edit(load):
    before, after = versions("N = «1|22»\ndef f(): return «1|22»" + WORK + "f() + N")
    expected, work = fingerprint(load(before)), load(before)
    Path(work.function.__code__.co_filename).write_text(HEAD + after)
    assert fingerprint(work) == expected


def test_a_statement_edited_after_the_import_does_not_pass_for_loaded(load, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    before, after = versions("N = int(«1|22»)" + WORK + "N")
    edited, work = fingerprint(load(after)), load(before)
    Path(work.function.__code__.co_filename).write_text(HEAD + after)
    assert fingerprint(work).code != edited.code


def test_it_runs_none_of_the_users_code(load):
    text = """
        from odd import use, woken
        @task
        def work(x): return use()
        --- odd.py
        import importlib.util, sys
        woken = []
        def wake(*args): woken.append(args); raise RuntimeError
        class Meta(type): __getattr__ = __repr__ = wake
        class Proxy(metaclass=Meta):
            __getattribute__ = __repr__ = __eq__ = __hash__ = __bool__ = __iter__ = wake
            __class__ = __dict__ = property(wake)
        class Table(dict): keys = values = items = __iter__ = __len__ = wake
        spec = importlib.util.find_spec("lazy")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        lazy = sys.modules["lazy"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(lazy)
        held = [Proxy(), Table(a=1)]
        f = (lambda proxy: lambda: proxy.items.append(1))(held[0])
        def use(): return held, lazy.f(), f()
        --- lazy.py
        open("woken", "w")
        def f(): return «1|2»
    """
    codes = set()
    for each in versions(text):
        codes.add(fingerprint(work := load(each)).code)
        assert not work.function.__globals__["woken"] and not os.path.exists("woken")
    assert len(codes) == 2


def test_any_callable_and_a_missing_file_have_a_fingerprint(load):
    work = load("N = int(1)" + WORK + "N")
    os.remove(work.function.__code__.co_filename)
    tasks = {"work": work, "len": task(len), "dumps": task(json.dumps), "path": task(Path)}
    found = fingerprints(tasks)
    assert found == {name: fingerprint(each) for name, each in tasks.items()}
    assert len({each.code for each in found.values()}) == 4


PROGRAM = """
    import logging, pydantic, typing
    import helpers
    from helpers import OFFSET
    log = logging.getLogger(__name__)
    NAMES = {"a", "b", "c", "d"}
    calls = []
    SCALE = 60 * 5
    class Colour(enum.Enum):
        RED = 1
    class Pair(typing.NamedTuple):
        n: int = 1
    @dataclasses.dataclass
    class Item:
        n: int = 1
        def double(self): return self.n * 2
    class Row(typing.TypedDict):
        item: Item
    class Slotted:
        __slots__ = ("n",)
    class Model(pydantic.BaseModel):
        n: int = 1
    def twice(f): return functools.wraps(f)(lambda x: f(x) * 2)
    def add(x, n=3): return x + n
    OPS = {"add": add}
    @task(schema=Item)
    @twice
    def work(x):
        import late
        calls.append(x)
        log.info(x in {"p", "q", "r"})
        return OPS, NAMES, SCALE, OFFSET, helpers.f(), late.g(), Colour.RED, Pair(), Row, Slotted, Model
    if __name__ == "__main__":
        import json, sys
        from runner.execution.fingerprint.digests import fingerprint
        from runner.execution.shipping import ship
        SCALE = int(sys.argv[1])
        open("shipped", "wb").write(ship([work]))
        print(json.dumps(fingerprint(work)))
    --- helpers.py
    OFFSET = 2
    def f(): return OFFSET
    --- late.py
    def g(): return 1
"""
SHOW = "import json, runner.execution.fingerprint.digests as f; {}; print(json.dumps(f.fingerprint(t)))"
SHIPPED = SHOW.format("import pickle; (t,), n = pickle.load(open('shipped', 'rb')); globals().update(n)")
ENTRY = SHOW.format("from runner.execution.entries import *; t, = load(locate('entry.py'))")


def test_a_file_counts_alike_as_a_script_shipped_and_as_an_entry_under_any_hash_seed(tmp_path):
    script = lay_out(tmp_path, PROGRAM)
    inline = python(script, "300", PYTHONHASHSEED="1")
    assert python("-c", SHIPPED, PYTHONHASHSEED="2") == inline
    assert python("-c", ENTRY, PYTHONHASHSEED="3") == inline
    other = python(script, "301")
    assert python("-c", SHIPPED) == other and other[0] != inline[0]


def test_a_notebooks_task_counts_alike_when_shipped(tmp_path):
    text = Path(lay_out(tmp_path, PROGRAM)).read_text()
    assert python("-c", text, "300", PYTHONHASHSEED="1") == python("-c", SHIPPED, PYTHONHASHSEED="2")


def test_a_statement_too_deep_to_analyse_makes_the_whole_file_count(load):
    text = "N = int(«1|2»)" + " + 1" * 300 + WORK + "N"
    assert len({fingerprint(load(each)).code for each in versions(text)}) == 2


def test_many_tasks_of_one_module_are_quick(load):
    text = "".join(f"N{n} = int({n})\n@task\ndef t{n}(x): return t{n // 2}(x) + N{n}\n" for n in range(100))
    space = load(text + WORK + "x").function.__globals__
    started = time.process_time()
    fingerprints({f"t{n}": space[f"t{n}"] for n in range(100)})
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("a.append(b); c.setdefault(x, []).append(d)", "a c"),
        ("a[b] = c; del d[e]", "a d"),
        ("a[b + 1] += c; d.n += e; f.m = g", "a d f"),
        ("a[b][c].n = d; e[f].add(g)", "a e"),
        ("a[b if x else c] = 1; d[e(f, k=g)] = 1; h[1:i] = j; k[x or l] = 1", "a d h k"),
        ("a[tuple([y for y in b])] = 1", "a"),
        ("global a, b; a = c; del b", "a b"),
        ("nonlocal outer; outer += 1", "outer"),
        ("return lambda: [a.append(y) for y in outer.pop()]", "a outer"),
        ("y = a; y[x] = 1", "a"),
        ("y = a; y = dict(y); y[x] = 1; z = b[:]; z.append(1)", ""),
        ("y = []; f = lambda: y.append(a); x[b] = c; x.n = d", ""),
        ("y = a.sort(); b.copy().append(1); c(x)[0] = 1; return d.get(x), e[x]", ""),
    ],
)
def test_mutated_names(body, names):
    exec(f"def make(outer):\n def function(x): {body}\n return function", space := {})
    assert mutated_names(space["make"](0).__code__) == set(names.split())
