"""Runs the decisions for one child against a real API server, without a daemon, so that a pair is cheap."""

import json

from metacontroller.kube import client, requests
from metacontroller.model import objects
from metacontroller.model.errors import ApiError
from metacontroller.plan.core import desired
from metacontroller.plan.core.child_cache import InSync
from metacontroller.plan.core.deletion import Deletion
from metacontroller.plan.core.problems import Problem
from metacontroller.plan.core.questions import DryRun, FindSchema, ReadBody
from metacontroller.plan.fields.schema import Document
from metacontroller.plan.update import child

MAX_SYNCS = 5


class Server:
    """The API server, as the daemon or as another writer."""

    def __init__(self, api):
        self.api = api
        self._documents = {}

    def send(self, verb, resource, key, body, *, manager="metacontroller", dry_run=False):
        if verb == "get":
            request = requests.get(requests.path(resource, *key))
        else:
            request = requests.write(verb, resource, key, body or {}, dry_run=dry_run, field_manager=manager)
        reply = self.api.http.request(
            request.method,
            self.api.server + request.target,
            data=request.body,
            headers={"Content-Type": request.content_type},
            timeout=30,
        )
        return reply.json() if reply.ok else client.refusal(reply.status_code, reply.content)

    def must(self, *request, **options):
        answer = self.send(*request, **options)
        assert not isinstance(answer, ApiError), f"{request[0]} was refused: {answer}"
        return answer

    def remove(self, resource, key):
        self.send("delete", resource, key, None)
        self.send("patch", resource, key, {"metadata": {"finalizers": None}})

    def schema(self, resource):
        version = resource.api_version
        if version not in self._documents:
            reply = self.api.http.get(
                f"{self.api.server}/openapi/v3{requests.version_path(version)}", timeout=30
            )
            self._documents[version] = Document(reply.content)
        return self._documents[version].schema_of(resource)


class Child:
    """One child under one rule."""

    def __init__(self, server, owner, resource, rule):
        self.server = server
        self.owner = owner
        self.resource = resource
        self.rule = rule
        self.known = None
        self.recreated = False
        self.dry_runs = 0

    def create(self, body):
        self._create(desired.prepare(self.owner, self.resource, self.rule, body))

    def sync(self, body, refused=False):
        """One sync. Returns its step."""
        wanted = desired.prepare(self.owner, self.resource, self.rule, body)
        obj = self._parse(self.server.must("get", self.resource, wanted.key, None))
        step = self._decide(
            child.plan_update(self.owner, obj, wanted, self.rule, self.known, refused=refused)
        )
        if isinstance(step, InSync):
            self.known = step
        elif isinstance(step, Deletion):
            self.server.remove(self.resource, wanted.key)
            self._create(wanted)
            self.recreated = True
        elif not isinstance(step, Problem):
            answer = self.server.send(step.verb, step.resource, step.key, step.body)
            if isinstance(answer, ApiError):
                assert answer.code == 422 and not refused, f"the update was refused: {answer}"
                return self.sync(body, refused=True)
            self.known = child.in_sync_after(self.owner.server_side, self._parse(answer), wanted)
        return step

    def settle(self, body):
        """Sync until nothing is left to do. Returns the problem that stands in the way, if any."""
        for _ in range(MAX_SYNCS):
            step = self.sync(body)
            if isinstance(step, InSync | Problem):
                return step if isinstance(step, Problem) else None
        raise AssertionError(f"not at rest after {MAX_SYNCS} syncs: {step}")

    def _create(self, wanted):
        write = child.creation(self.owner, wanted)
        answer = self.server.must(write.verb, write.resource, write.key, write.body)
        self.known = child.in_sync_after(self.owner.server_side, self._parse(answer), wanted)

    def _parse(self, body):
        return objects.parse(self.resource, json.dumps(body).encode())

    def _decide(self, decision):
        answer = None
        try:
            while True:
                match decision.send(answer):
                    case DryRun(verb, resource, key, body):
                        self.dry_runs += 1
                        answer = self.server.send(verb, resource, key, body, dry_run=True)
                    case FindSchema(resource):
                        answer = self.server.schema(resource)
                    case ReadBody(_, known):
                        answer = known
        except StopIteration as done:
            return done.value
