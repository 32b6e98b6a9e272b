import os

from redis import Redis
from rq import Queue, Retry, Worker

from bench.peers import load


def _queue(port):
    return Queue(connection=Redis("127.0.0.1", port))


def fill(port, workload, inputs, retries=0):
    name, retry = f"bench.workloads.{workload}.work", Retry(retries) if retries else None
    _queue(port).enqueue_many([Queue.prepare_data(name, (each,), retry=retry) for each in inputs])


def serve(port, workload):
    load(workload)
    os.fork()
    queue = _queue(port)
    Worker([queue], connection=queue.connection, log_job_description=False).work(logging_level="WARNING")


def done(port):
    return _queue(port).finished_job_registry.count
