import os
import sys
import time

import redis


def standalone(host, port, password):
    return redis.Redis(host, port, password=password, socket_timeout=10)


def sentinel(nodes, password):  # nodes: [("127.0.0.1", 7001), ...]
    asking = {"password": password, "socket_timeout": 3, "retry": None}
    return redis.Sentinel(nodes, sentinel_kwargs=asking, password=password, socket_timeout=10).master_for("quorill")


def expect(got, want):
    if got != want:
        sys.exit(f"got {got!r}, want {want!r}")


def tour(r, name):
    todo, doing, count = f"{name}:todo", f"{name}:doing", f"{name}:count"
    expect(r.lpush(todo, "job"), 1)
    expect(r.blmove(todo, doing, 1, "RIGHT", "LEFT"), b"job")
    with r.pipeline() as p:
        p.watch(doing)
        p.multi()
        p.lrem(doing, 1, "job").set(count, 1, ex=60).incr(count)
        expect(p.execute(), [1, True, 2])
    with r.pubsub() as s:
        s.subscribe(name)
        expect(s.get_message(timeout=10)["type"], "subscribe")
        expect(r.publish(name, "hello"), 1)
        expect(s.get_message(timeout=10)["data"], b"hello")
        s.unsubscribe()
        expect(s.get_message(timeout=10)["type"], "unsubscribe")
    print("toured", r.info("server")["tcp_port"], flush=True)


def consume(r, jobs, position):
    read = r.xreadgroup("workers", "w", {jobs: position}, block=100)
    for entry_id, fields in read[0][1] if read else []:
        print("consumed", int(fields[b"n"]), flush=True)
        r.xack(jobs, "workers", entry_id)


def work(r, name):
    jobs, n = f"{name}:jobs", 1
    r.xgroup_create(jobs, "workers", "0", mkstream=True)
    while True:
        try:
            if r.exists(f"{name}:stop"):
                break
            r.xadd(jobs, {"n": n}, idmp=(name, str(n)))
            print("acked", n, flush=True)
            n += 1
            consume(r, jobs, ">")
        except redis.RedisError as error:
            print(error, file=sys.stderr)
            time.sleep(0.05)
    consume(r, jobs, "0")
    consume(r, jobs, ">")


def main():
    mode, name, addrs = sys.argv[1:]
    nodes = [(host, int(port)) for host, port in (addr.split(":") for addr in addrs.split(","))]
    password = os.environ.get("PASSWORD") or None
    r = sentinel(nodes, password) if mode == "sentinel" else standalone(*nodes[0], password)
    tour(r, name)
    work(r, name)
    tour(r, name)


main()
