"""Gives each fork the random streams that its own import would have given it.

A generator that was seeded from entropy is seeded again. One that was seeded with a constant is left
alone. No library records which it was, so the seeding functions are watched while the code loads.
"""

import gc
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from runner_pool import cpython, origins
from runner_pool.sharing.findings import Findings, Hazard
from runner_pool.sharing.patches import Patches
from runner_pool.sharing.users_code import UsersCode

# Each module with a global stream: the function that seeds it, and the one that sets its state.
_STREAMS = {
    "random": ("seed", "setstate"),
    "numpy.random": ("seed", "set_state"),
    "torch": ("manual_seed", "set_rng_state"),
}
_SEEDING = (
    r"(?<!def )\b(?:seed|manual_seed|set_seed|set_random_seed|seed_everything|srand|srand48|srandom"
    r"|Random|RandomState|default_rng|SeedSequence|MT19937|PCG64|Philox|SFC64)\((?:\w+\s*=)?([^()]*)(\(?)"
)
# A library's seed this large is probably a reading of the clock, or random itself.
_LARGEST_CONSTANT = 1_500_000_000
_TORCH_DEFAULT_SEED = 67280421310721
_CONSTANT, _UNKNOWN = object(), object()
_surveyed: set[str] = set()  # streams whose repairs this template has, from this survey or an earlier one
_REMEDY = "seed it with a number written in the code, or give it no seed"


class Seeds:
    def __init__(self, patches: Patches, is_in_package: Callable[[], bool]) -> None:
        self._patches, self._is_in_package = patches, is_in_package
        self._streams: dict[str, Any] = {}
        self._generators: dict[int, tuple[Any, Any]] = {}
        self._entropies: set[int] = set()  # that numpy drew for itself
        for name in [*_STREAMS, "numpy.random.bit_generator"]:
            self.watch(name)

    @property
    def seeded_a_stream(self) -> bool:
        return any(seed is not None for seed in self._streams.values())

    def watch(self, name: str) -> None:
        """Call when a module has loaded."""
        module, watch = sys.modules.get(name), self._patches.watch
        if name in _STREAMS and hasattr(module, _STREAMS[name][1]):
            watch(module, _STREAMS[name][0], partial(self._stream_seeded, name))
            watch(module, _STREAMS[name][1], lambda *_, **__: self._stream_seeded(name, None, _UNKNOWN))
        if name == "random" and module:
            watch(module.Random, "seed", self._generator_seeded)
            watch(module.Random, "setstate", lambda _, each, state: self._generator_seeded(_, each, _UNKNOWN))
        if name == "numpy.random.bit_generator" and hasattr(module, "randbits"):
            watch(module, "randbits", lambda bits, *_: self._entropies.add(bits))

    def survey(self, found: Findings, code: UsersCode, objects: list[Any]) -> None:
        seeding = code.ran(_SEEDING)
        if line := next((each for each in seeding if _has_computed_seed(each.text, code)), None):
            found.hazards.append(Hazard("uses a seed that may differ at each import", str(line), _REMEDY))
            return
        seeds = self._survey_streams(found) + self._survey_generators(found, objects)
        seeds += self._survey_numpy(found, code, objects, by_user=bool(seeding))
        if made := code.ran(r"\bGenerator\("):
            seeds += _torch_seeds(objects)
        if not all(seed is _CONSTANT or _is_literal(seed, code) for seed in seeds):
            place = next(map(str, seeding + made), None)
            found.hazards.append(Hazard("leaves a generator whose numbers jobs would repeat", place, _REMEDY))

    def _judged(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        seed = next(iter((*args, *kwargs.values())), None)
        return _CONSTANT if self._is_in_package() and (seed is _UNKNOWN or _looks_constant(seed)) else seed

    def _stream_seeded(self, name: str, _: object, *args: Any, **kwargs: Any) -> None:
        self._streams[name] = self._judged(args, kwargs)

    def _generator_seeded(self, _: object, generator: Any, *args: Any, **kwargs: Any) -> None:
        self._generators[id(generator)] = cpython.weak_ref(generator), self._judged(args, kwargs)

    def _survey_streams(self, found: Findings) -> list[Any]:
        """Like the other surveys, returns the seeds that must be constants."""
        for name in (_STREAMS.keys() & sys.modules.keys()) - _surveyed:
            _surveyed.add(name)
            module, is_seeded = sys.modules[name], self._streams.get(name) is not None
            if name == "random" and is_seeded:  # it would seed itself again at a fork
                found.after_fork.append(partial(module.setstate, module.getstate()))
            elif name == "numpy.random" and not is_seeded:
                found.after_fork.append(partial(_reseed_numpy_stream, module))
            elif name == "torch" and not is_seeded and hasattr(module, "default_generator"):
                found.after_fork.append(module.default_generator.seed)
        return [seed for seed in self._streams.values() if seed is not None]

    def _survey_generators(self, found: Findings, objects: list[Any]) -> list[Any]:
        alive = [(each, seed) for ref, seed in self._generators.values() if (each := ref()) is not None]
        found.after_fork += [partial(_reseed_generator, each) for each, seed in alive if seed is None]
        if random := sys.modules.get("random"):
            known = {id(random.random.__self__), *(id(each) for each, _ in alive)}
            if any(type(each) is random.Random and id(each) not in known for each in objects):
                what = "leaves a generator whose numbers jobs would repeat"
                found.hazards.append(Hazard(what, "a module that Python loads as it starts", "make it later"))
                found.needs_spawn = True
        return [seed for _, seed in alive if seed is not None]

    def _survey_numpy(self, found: Findings, code: UsersCode, objects: list[Any], by_user: bool) -> list[Any]:
        if not (numpy := sys.modules.get("numpy.random")):
            return []
        kinds = numpy.SeedSequence, numpy.BitGenerator, numpy.RandomState
        ours = [each for each in objects if issubclass(type(each), kinds)]
        sequences, bits, legacy = ([each for each in ours if isinstance(each, kind)] for kind in kinds)
        stream = cpython.seed_sequence(numpy.get_bit_generator())
        seeds = []
        for sequence in [each for each in sequences if each is not stream]:
            entropy = sequence.entropy
            if isinstance(entropy, int) and entropy in self._entropies and not code.ran(r"\.entropy\b"):
                fed = [each for each in bits if cpython.seed_sequence(each) is sequence]
                states = [each for each in legacy if any(cpython.bits_of(each) is one for one in fed)]
                found.after_fork.append(partial(_reseed_sequence, sequence, fed, states))
            elif by_user or not _looks_constant(entropy):
                seeds.append(entropy)
        return seeds


def _reseed_generator(generator: Any) -> None:
    generator.seed(int.from_bytes(os.urandom(16)))


def _reseed_numpy_stream(numpy: Any) -> None:
    numpy.seed(memoryview(os.urandom(16)).cast("I").tolist())  # much quicker than with no seed


def _reseed_sequence(sequence: Any, bits: list[Any], legacy: list[Any]) -> None:
    sequence.__init__(**{**sequence.state, "entropy": int.from_bytes(os.urandom(16))})
    for each in bits:
        each.state = type(each)(sequence).state
    for each in legacy:
        each.set_state(cpython.bits_of(each).state)  # drops a cached normal variate


def _torch_seeds(objects: list[Any]) -> list[int]:
    if not (torch := sys.modules.get("torch")):
        return []
    # The collector does not track these, so they are found through whatever holds them.
    held = [each for each in gc.get_referents(*objects) if type(each) is torch.Generator]
    seeds = [each.initial_seed() for each in held if each is not torch.default_generator]
    return [seed for seed in seeds if seed != _TORCH_DEFAULT_SEED]


def _looks_constant(seed: Any) -> bool:
    return isinstance(seed, int) and seed < _LARGEST_CONSTANT and seed != os.getpid()


def _is_literal(seed: Any, code: UsersCode) -> bool:
    """Whether the value is written in the user's code or environment."""
    if isinstance(seed, list | tuple):
        return all(_is_literal(each, code) for each in seed)
    if isinstance(seed, int):
        written = rf"\b({'_?'.join(str(abs(seed)))}|(?i:{abs(seed):#x}))\b"
    elif isinstance(seed, str | float):
        written = re.escape(str(seed))
    else:
        return False
    return str(seed) in os.environ.values() or bool(code.anywhere(written))


def _has_computed_seed(line: str, code: UsersCode) -> bool:
    """This also finds the seeding of generators that cannot be watched, such as C's."""
    for argument, opens_call in re.findall(_SEEDING, line):
        if opens_call:
            is_nested_seeding = re.search(_SEEDING, f"{argument}(")
            if not (is_nested_seeding or re.search("environ|getenv", line)):
                return True
        values = [each.get(argument.strip()) for each in origins.users_namespaces()]
        if any(isinstance(each, int | float) and not _is_literal(each, code) for each in values):
            return True
    return False
