from celery import Celery

from bench.workloads import noop


def connect(port):
    app = Celery(broker=f"redis://127.0.0.1:{port}/0")
    app.conf.update(task_ignore_result=True, worker_enable_remote_control=False)
    return app, app.task(name="work", shared=False)(noop.work)


def serve(port):
    quiet = ["--loglevel=WARNING", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    connect(port)[0].worker_main(["worker", "--pool=prefork", "--concurrency=2", *quiet])
