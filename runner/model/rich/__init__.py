"""Values that JSON cannot hold. `model/values.py` imports these files on first need."""
