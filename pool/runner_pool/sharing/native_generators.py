"""Generators of ids and random numbers in compiled code, whose state can be neither read nor reset."""

import re
import sys

from runner_pool import origins
from runner_pool.sharing.findings import Findings, Hazard
from runner_pool.sharing.users_code import UsersCode

_IDS = r"uuid|ulid|xid|ksuid|cuid|nano_?id|tsid|type_?id|object_?id|flake"
_PACKAGE = re.compile(rf"{_IDS}|rand(?!as)|rng")
_FUNCTION = re.compile(rf"(?i)(^|_)({_IDS}|(new|next|generate)_?id|rand[a-z]*|rng)\d*(_|$)")
# Their generators are reseeded, start from a constant, or start on a thread that is a hazard itself.
_UNDERSTOOD = {"numpy", "scipy", "torch", "pandas", "sklearn", "polars", "pyarrow", "numba", "cv2"}


def survey(found: Findings, code: UsersCode, modules: list[str]) -> None:
    """Goes by names, as there is nothing else to go by."""
    for name in modules:
        package, namespace = name.partition(".")[0], getattr(sys.modules.get(name), "__dict__", {})
        path = str(namespace.get("__file__"))
        if not (path.endswith(".so") and origins.is_package(path)) or package.strip("_") in _UNDERSTOOD:
            continue
        if any("reseed" in each for each in namespace):  # it sees to forks itself
            continue
        what = f"uses {package}, whose ids or random numbers jobs would repeat"
        functions = [each for each in namespace if _FUNCTION.search(each)]
        if _PACKAGE.search(package):
            lines = code.ran(rf"\b{package}\b")
            found.hazards.append(Hazard(what, next(map(str, lines), None), "import it inside the task"))
        elif functions and code.anywhere(rf"\b(import|from) .*\b{package}\b"):
            found.hazards += [Hazard(what, str(each)) for each in code.ran(rf"\b({'|'.join(functions)})\(")]
