"""`python -m bench.call MODULE FUNCTION ARGUMENTS` calls a function, with JSON in and out.

It imports nothing else of the harness, which would add to the memory and fork time being measured.
"""

import importlib
import json
import sys

if __name__ == "__main__":
    module, function, arguments = sys.argv[1:]
    print(json.dumps(getattr(importlib.import_module(module), function)(*json.loads(arguments))))
