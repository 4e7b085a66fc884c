"""Taking a patch off leaves the rest of its target as it was, whether or not anyone owns that rest.

The planner runs here without a daemon, one write at a time and with no memory between two of them. So each
case also shows that a crash after any write loses nothing.
"""

import json
from contextlib import suppress

import pytest

from metacontroller.kube import requests
from metacontroller.model import objects
from metacontroller.model.errors import ApiError, Conflict
from metacontroller.model.objects import Resource
from metacontroller.model.rules import PatchRule
from metacontroller.plan.core.child_cache import EMPTY_CACHE
from metacontroller.plan.core.questions import DryRun
from metacontroller.plan.core.writes import ApplyOptions
from metacontroller.plan.patches import target
from metacontroller.plan.patches.part import content_of
from metacontroller.plan.patches.returned import Patch
from tests.rig.api import KINDS, obj, rule
from tests.rig.samples import config, pod_spec, service, workload

OURS, ANOTHER_PARENTS = "metacontroller/composite/c/one", "metacontroller/composite/c/two"


class Target:
    """An object that someone else has applied, and the planner's writes to it."""

    def __init__(self, api, body):
        self.api, self.kind, self.name = api, body["kind"], body["metadata"]["name"]
        api_version, plural, _ = KINDS[self.kind]
        has_status = self.kind not in ("Secret", "ConfigMap", "ServiceAccount")
        self.resource = Resource(api_version, plural, self.kind, True, has_status)
        self.before_write = lambda: None
        self.apply_as_other(body)

    def apply_as_other(self, body, manager="helm"):
        assert not isinstance(self._send("apply", body, ApplyOptions(manager, False)), ApiError)

    def disown(self):
        """Leave every field without an owner, as if admission had added it."""
        entry = {
            "manager": "other",
            "operation": "Update",
            "apiVersion": self.resource.api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:generateName": {}}},
        }
        self.api.patch(self.kind, self.name, metadata={"managedFields": [entry]})

    def clear_managed_fields(self):
        self.api.patch(self.kind, self.name, metadata={"managedFields": [{}]})

    def get(self):
        return self.api.get(self.kind, self.name)

    def content(self):
        content = content_of(self.get())
        if self.kind == "Deployment":
            # The cluster's own controller writes these whenever it likes.
            content.pop("status")
            content["metadata"].pop("annotations", None)
        return content

    def patch(self, fields, manager=OURS, force=False):
        """Apply a patch until it is in place, and return any problem."""
        patch_rule = PatchRule.model_validate(rule(self.kind, force=force, status=True))

        def plan(current, known=None):
            return target.plan_patch(
                Patch(self.resource, patch_rule, current, fields), manager, force, known or {}
            )

        problem = self._converge(plan)
        if not problem:
            # A patch that is known to be in place asks the server nothing.
            current = self._current()
            known = (self._run(plan(current)).cache or EMPTY_CACHE).patches
            with pytest.raises(StopIteration):
                next(plan(current, known))
        return problem

    def take_off(self, manager=OURS, forced=False):
        problem = self._converge(lambda now: target.plan_removal(self.resource, now, manager, forced, "test"))
        assert not target.has_our_fields(self._current(), manager)
        return problem

    def _current(self):
        return objects.parse(self.resource, json.dumps(self.get()).encode())

    def _converge(self, plan):
        problem = None
        for _ in range(20):
            with suppress(Conflict):
                planned = self._run(plan(self._current()))
                problem = next(iter(planned.problems), problem)
                if not planned.writes:
                    return problem
                write = planned.writes[0]
                self.before_write()
                answer = self._send(write.verb, write.body, write.apply_options)
                assert not isinstance(answer, ApiError), answer
        raise AssertionError("the writes do not end")

    def _run(self, decision):
        answer = None
        try:
            while True:
                question = decision.send(answer)
                if isinstance(question, DryRun):
                    answer = self._send(question.verb, question.body, question.apply_options, dry_run=True)
                else:
                    answer = self._current()
        except StopIteration as done:
            return done.value

    def _send(self, verb, body, apply_options, dry_run=False):
        options = apply_options._asdict() if apply_options else {}
        key = self.api.namespace, self.name
        request = requests.write(verb, self.resource, key, body, dry_run=dry_run, **options)
        headers = {"Content-Type": request.content_type}
        url = self.api.server + request.target
        reply = self.api.http.request(request.method, url, data=request.body, headers=headers, timeout=30)
        answer = reply.json()
        if reply.ok:
            return answer
        causes = tuple(
            (c.get("field", ""), c["message"]) for c in answer.get("details", {}).get("causes", ())
        )
        if reply.status_code == 409 and not causes:
            raise Conflict(answer["message"])
        return ApiError(reply.status_code, answer.get("reason", ""), answer["message"], causes)


def secret(**string_data):
    return obj("Secret", "a", stringData=string_data)


def deployment(**pod):
    return workload("Deployment", "a", {"app": "a"}, pod=pod_spec(ports=[{"containerPort": 80}]) | pod)


def in_pod(**pod):
    return {"spec": {"template": {"spec": pod}}}


def in_container(**container):
    return in_pod(containers=[{"name": "app", **container}])


PROBE = {"httpGet": {"port": 80}}
GATE = {"conditions": [{"type": "gate", "status": "True"}]}
CASES = {
    "a key beside stringData": (secret(password="1"), {"data": {"url": "Mg=="}}),
    "the same key and another": (secret(password="1"), {"data": {"password": "MQ==", "url": "Mg=="}}),
    "a label": (config("a", {"theirs": "1"}), {"metadata": {"labels": {"ours": "1", "theirs": "1"}}}),
    "the first label": (config("a", k="1"), {"metadata": {"labels": {"ours": "1"}}}),
    "an item": (obj("ServiceAccount", "a", secrets=[{"name": "x"}]), {"secrets": [{"name": "y"}]}),
    "the same item": (obj("ServiceAccount", "a", secrets=[{"name": "x"}]), {"secrets": [{"name": "x"}]}),
    "a field of an item": (deployment(), in_container(env=[{"name": "A", "value": "1"}])),
    "a field of a bare item": (deployment(), in_container(ports=[{"containerPort": 80, "name": "web"}])),
    "a struct with defaults": (deployment(), in_container(livenessProbe=PROBE)),
    "an item with defaults": (deployment(), in_pod(containers=[{"name": "side", "image": "side:1"}])),
    "a field of an empty struct": (
        deployment(volumes=[{"name": "v", "emptyDir": {}}]),
        in_pod(volumes=[{"name": "v", "emptyDir": {"medium": "Memory"}}]),
    ),
    "a port": (service("a", {"name": "a", "port": 80}), {"spec": {"ports": [{"name": "b", "port": 81}]}}),
    "an atomic map": (service("a"), {"spec": {"selector": {"app": "a"}}}),
    "nested maps": (
        obj("Thing", "a", spec={"a": {"b": {"theirs": 1}, "empty": {}}, "list": [1]}),
        {"spec": {"a": {"b": {"ours": 1}, "empty": {"ours": 1}, "new": {"ours": 1}}, "list": [1]}},
    ),
    "a status": (obj("Pod", "a", spec=pod_spec()), {"metadata": {"labels": {"a": "b"}}, "status": GATE}),
}


@pytest.mark.parametrize(
    "ownership",
    [lambda _: None, Target.disown, Target.clear_managed_fields],
    ids=["owned", "unowned", "cleared"],
)
def test_the_target_ends_as_it_began(api, subtests, ownership):
    for number, (name, (body, fields)) in enumerate(CASES.items()):
        with subtests.test(name):
            patched = Target(api, body | {"metadata": body["metadata"] | {"name": f"a{number}"}})
            ownership(patched)
            before = patched.content()
            assert patched.patch(fields) is None
            assert patched.take_off() is None
            assert patched.content() == before

            mark = {"finalizers": ["lab.test/ours"]}
            assert patched.patch(fields | {"metadata": fields.get("metadata", {}) | mark}) is None
            assert patched.patch({"metadata": mark}) is None
            assert patched.content() == before | {"metadata": before["metadata"] | mark}
            assert patched.take_off() is None


def test_an_unowned_value_is_overwritten_only_by_force(api):
    patched = Target(api, config("a", k="theirs"))
    patched.disown()
    for _ in ("unowned", "recorded as found"):
        problem = patched.patch({"data": {"k": "ours"}})
        assert problem.reason == "PatchConflict"
        assert "data.k: it had a value before the patch" in problem.message
        assert patched.patch({"data": {"k": "theirs"}}) is None
    assert patched.patch({"data": {"k": "ours"}}, force=True) is None
    patched.take_off(forced=True)
    assert patched.get()["data"] == {"k": "ours"}


def test_a_default_is_overwritten_without_force_and_returns_without_an_owner(api):
    patched = Target(api, deployment())
    before = patched.content()
    for limit in (10, 5):
        assert patched.patch({"spec": {"revisionHistoryLimit": limit}}) is None
    assert patched.get()["spec"]["revisionHistoryLimit"] == 5
    patched.take_off()
    assert patched.content() == before
    patched.apply_as_other(obj("Deployment", "a", spec={"revisionHistoryLimit": 3}), "another")


def test_a_map_that_the_patch_has_emptied_keeps_its_unowned_keys(api):
    patched = Target(api, config("a", theirs="1"))
    patched.disown()
    patched.patch({"data": {"ours": "1"}})
    assert patched.patch({"data": {}}) is None
    assert patched.get()["data"] == {"theirs": "1"}
    patched.take_off()
    assert patched.get()["data"] == {"theirs": "1"}


@pytest.mark.parametrize("mistake", [{"datta": {"k": "1"}}, {"data": {"no spaces": "1"}}])
def test_a_refused_patch_takes_nothing_off(api, mistake):
    patched = Target(api, config("a", theirs="1"))
    assert patched.patch({"data": {"k": "1"}}) is None
    assert patched.patch(mistake).reason == "SyncError"
    assert patched.get()["data"] == {"theirs": "1", "k": "1"}


def test_one_kind_of_probe_replaces_another_in_an_unowned_container(api):
    patched = Target(api, deployment())
    patched.disown()
    for probe in (PROBE, {"tcpSocket": {"port": 80}}):
        assert patched.patch(in_container(livenessProbe=probe)) is None
    (container,) = patched.get()["spec"]["template"]["spec"]["containers"]
    assert container["livenessProbe"].keys() & {"httpGet", "tcpSocket"} == {"tcpSocket"}


def test_an_unowned_container_survives_a_patch_that_recorded_nothing_as_found(api):
    patched = Target(api, deployment())
    patched.disown()
    before = patched.content()
    patched.apply_as_other(obj("Deployment", "a", **in_container(env=[{"name": "A", "value": "1"}])), OURS)
    assert patched.take_off() is None
    assert patched.content() == before


@pytest.mark.parametrize("order", [(OURS, ANOTHER_PARENTS), (ANOTHER_PARENTS, OURS)])
def test_two_parents_leave_what_the_first_found_and_remove_what_it_added(api, order):
    patched = Target(api, config("a", found="1"))
    patched.disown()
    for manager in (OURS, ANOTHER_PARENTS):
        assert patched.patch({"data": {"found": "1", "added": "1"}}, manager) is None
    for manager, left in zip(order, ({"found", "added"}, {"found"}), strict=True):
        patched.take_off(manager)
        assert patched.get()["data"].keys() == left


@pytest.mark.parametrize("rest", [{}, {"metadata": {"labels": {"a": "b"}}}], ids=["patch", "field"])
def test_a_key_that_arrives_just_before_the_removal_stays(api, rest):
    patched = Target(api, obj("Secret", "a", type="Opaque"))
    patched.patch({"data": {"url": "Mg=="}} | rest)
    patched.before_write = lambda: patched.apply_as_other(secret(password="1"))
    assert (patched.patch(rest) if rest else patched.take_off()) is None
    assert patched.get()["data"] == {"password": "MQ=="}
