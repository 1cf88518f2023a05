import sys
import time
import warnings

from celery import Celery, chord
from celery.exceptions import SecurityWarning

from harness import NODES, PASSWORD, SENTINEL_MODE, Planned, expect, kind_of, perform, serve


def plain(host, port, password):
    url = f"redis://:{password}@{host}:{port}"
    return Celery(broker=url, backend=url, task_acks_late=True)


def sentinel(nodes, password):  # nodes: [("127.0.0.1", 7001), ...]
    url = ";".join(f"sentinel://:{password}@{host}:{port}" for host, port in nodes)
    options = {"master_name": "quorill", "sentinel_kwargs": {"password": password, "socket_timeout": 3}}
    return Celery(
        broker=url, backend=url, task_acks_late=True,
        broker_transport_options=options, result_backend_transport_options=options,
        task_publish_retry_policy={"max_retries": 50}, result_backend_always_retry=True,
    )


app = sentinel(NODES, PASSWORD) if SENTINEL_MODE else plain(*NODES[0], PASSWORD)
app.conf.worker_redirect_stdouts = False


@app.task(name="job", bind=True, throws=(Planned,), autoretry_for=(Planned,), max_retries=2, default_retry_delay=0.1)
def job(self, job_id):
    return perform(job_id, first_attempt=self.request.retries == 0)


def step(job_id):
    return job.si(job_id).set(task_id=job_id)


def enqueue(job_id):
    if kind_of(job_id) == "flow":
        chord([step(f"{job_id}_a"), step(f"{job_id}_b")], step(job_id)).apply_async()
    else:
        by_kind = {"delayed": {"countdown": 2}, "low": {"priority": 9}, "high": {"priority": 0}}
        step(job_id).apply_async(**by_kind.get(kind_of(job_id), {"priority": 3}))


def restore_unacked(channel):
    # A worker that reconnects forgets the tasks that it held. Celery gives them back after visibility_timeout, but
    # looks for them only every 100 s, which no setting changes.
    for tag in channel.client.zrangebyscore(channel.unacked_index_key, 0, time.time() - 5):
        channel.qos.restore_by_tag(tag)


def state(job_id):
    meta = app.backend.get_task_meta(job_id)
    if meta["status"] == "SUCCESS":
        return f"completed {meta['result']}"
    if meta["status"] == "FAILURE" and kind_of(job_id) == "failed":
        return "failed"
    with app.connection_for_read() as connection:
        channel = connection.default_channel
        if SENTINEL_MODE:
            restore_unacked(channel)
        waiting = channel.queue_declare("celery").message_count
        unacked = channel.client.hlen(channel.unacked_key)
    return f"{meta['status']}, with {waiting} waiting and {unacked} unacked" if waiting or unacked else "gone"


def client():
    serve(enqueue=enqueue, state=state)


def worker():
    warnings.simplefilter("ignore", SecurityWarning)  # CI runs as root.
    app.worker_main(["--quiet", "worker", "--concurrency=1", "--hostname=tested", "--without-mingle"])


def admin():
    # The worker is connected to another node, and these requests reach it by pub/sub.
    name = "celery@tested"
    inspect = app.control.inspect([name], timeout=60)
    expect(inspect.ping(), {name: {"ok": "pong"}})
    expect(inspect.registered(), {name: ["job"]})
    expect(inspect.reserved(), {name: []})
    expect([queue["name"] for queue in inspect.active_queues()[name]], ["celery"])
    assert inspect.stats()[name]["total"]["job"] > 0

    result = job.delay("plain-admin")
    expect(result.get(timeout=60), "PLAIN-ADMIN")
    result.forget()
    expect(app.AsyncResult(result.id).state, "PENDING")

    replies = app.control.cancel_consumer("celery", destination=[name], reply=True, timeout=60)
    expect(replies, [{name: {"ok": "no longer consuming from celery"}}])
    with app.connection_for_write() as connection:
        for priority in (0, 9):
            job.apply_async(["plain-purged"], queue="unread", priority=priority)
        expect(connection.default_channel.queue_declare("unread").message_count, 2)
        expect(connection.default_channel.queue_purge("unread"), 2)


if __name__ == "__main__":
    {"client": client, "worker": worker, "admin": admin}[sys.argv[1]]()
