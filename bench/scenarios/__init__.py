"""A scenario is a function that takes the `Lab` and yields figures. Its docstring is its line of help."""

from bench.scenarios import batches, delays, footprint, postgres, real, scale, throughput, writes

_ALL = [
    throughput.fresh,
    throughput.kinds,
    throughput.pandas,
    throughput.heavy,
    throughput.cpu,
    throughput.reuse,
    throughput.inline,
    real.real,
    writes.pushes,
    writes.steps,
    writes.payloads,
    delays.latency,
    delays.kill,
    delays.restart,
    delays.commands,
    delays.crashtest,
    footprint.idle,
    footprint.slots,
    batches.bulk,
    batches.files,
    batches.fanout,
    scale.crowded,
    scale.lanes,
    scale.dashboard,
    postgres.pg_fresh,
    postgres.pg_inline,
    postgres.pg_bulk,
    postgres.pg_crowded,
    postgres.pg_churn,
]
SCENARIOS = {each.__name__.replace("_", "-"): each for each in _ALL}
DEFAULT = [name for name in SCENARIOS if name != "pg-churn"]
