"""Reading a node's results log over HTTP."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import requests


def page(node, **query):
    response = node.request("GET", "/v1/results", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def ids_of(results):
    return [result["id"] for result in results]


def exported(node, **query):
    response = node.request("GET", "/v1/results.jsonl", params=query)
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.content.splitlines()]


def parse_events(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.decode().partition(": ")
            fields[name] = value
        elif fields:
            data = json.loads(fields["data"]) if "data" in fields else None
            yield SimpleNamespace(cursor=fields["id"], kind=fields.get("event", "message"), data=data)
            fields = {}


@contextmanager
def events(node, headers=None, **query):
    with requests.Session() as session:
        session.trust_env = False
        url = node.url + "/v1/events"
        with session.get(url, params=query, headers=headers, stream=True, timeout=30) as response:
            assert response.status_code == 200, response.text
            assert response.headers["Content-Type"] == "text/event-stream"
            yield parse_events(response.iter_lines(chunk_size=None))


def next_results(feed, count):
    found = []
    while len(found) < count:
        event = next(feed)
        assert event.kind == "message"
        found += [event.data] if event.data else []
    return found


def send_many(node, photo, count, **query):
    """On one connection. With a min_score of 0, a result has over 100 detections and fills a log fast."""
    with requests.Session() as session:
        session.trust_env = False
        for _ in range(count):
            response = session.post(node.url + "/v1/detect", photo, params=query, timeout=60)
            assert response.status_code == 200, response.text
    return response.json()
