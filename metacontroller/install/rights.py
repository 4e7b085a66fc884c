"""Work out the rights that the daemon needs for given controllers, and what a spec cannot tell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.install.files import Document
from metacontroller.install.objects import RBAC_GROUP
from metacontroller.install.shapes import BUILT_IN, Shape, defined_shapes
from metacontroller.model.errors import InputError
from metacontroller.model.objects import (
    CONFIG_MAPS,
    EVENTS,
    LEASES,
    NAMESPACES,
    PODS,
    REVISIONS,
    SECRETS,
    Resource,
    group_of,
)
from metacontroller.model.rules import ChildRule, ParentRule, Rule
from metacontroller.model.schema import nearest
from metacontroller.model.specs import CompositeSpec, ControllerSpec
from metacontroller.model.webhooks import Connection, Reference
from metacontroller.plan.types import CONTROLLER_RESOURCES, parse_spec

CLUSTER = ""
"""In place of a namespace: everywhere."""

_READ = ("list", "watch")
_USUAL = Shape(namespaced=True, has_status=True)


@dataclass(frozen=True)
class Daemon:
    """The flags of the daemon that bear on its rights."""

    namespace: str
    revision_namespace: str
    watched: Sequence[str] = ()
    server_side_apply: bool = False
    leader_election: bool = False


class Target(NamedTuple):
    namespace: str
    group: str
    resource: str
    name: str = ""
    """Empty for every object."""


class Rights:
    """The verbs that the controllers among some documents need, by target."""

    def __init__(self, documents: Sequence[Document], daemon: Daemon) -> None:
        self.verbs: dict[Target, set[str]] = defaultdict(set)
        self.controllers: set[str] = set()
        self.unknowns: set[str] = set()
        self._daemon = daemon
        self._defined = defined_shapes(document.body for document in documents)

        for resource in CONTROLLER_RESOURCES:
            self._allow([CLUSTER], resource, *_READ)
        # Events about cluster-scoped objects, which controllers are.
        self._allow(["default"], EVENTS, "create", "patch")
        if daemon.leader_election:
            self._allow([daemon.namespace], LEASES, "get", "create", "update")
        for document in documents:
            if document.is_controller:
                self._add_controller(document)

    def _add_controller(self, document: Document) -> None:
        who = f"{document.body['kind']} {document.body['metadata']['name']}"
        spec = parse_spec(document.body["kind"], document.body["spec"])
        assert spec.hooks is not None
        hooks = spec.hooks.called()
        self.controllers.add(who)
        rules: dict[str, Rule] = {**spec.parent_rules(), **spec.child_rules()}
        for field, rule in rules.items():
            _check_rule(rule, f"{document.source}: {who}: spec.{field}")

        self._allow([CLUSTER], spec.RESOURCE, "update", subresource="status")
        if spec.finalizer_policy == "Release":
            self._allow([CLUSTER], spec.RESOURCE, "update", name=document.body["metadata"]["name"])
        for parent in spec.parent_rules().values():
            self._add_parent(spec, parent, finalizes=spec.hooks.finalize is not None)
        for child in spec.child_rules().values():
            self._add_child(who, spec, child)
        for hook in hooks.values():
            assert hook.webhook is not None
            for resource, reference in _references(hook.webhook.connection(spec.endpoint_configs)):
                self._allow([reference.namespace], resource, *_READ, name=reference.name)
        if "customize" in hooks:
            self.unknowns.add(
                f"{who} has a customize hook, which names its related resources only when it is called."
                " Grant list and watch on each, and on namespaces if it returns a namespaceSelector."
            )

    def _add_parent(self, spec: ControllerSpec, rule: ParentRule, finalizes: bool) -> None:
        composite = isinstance(spec, CompositeSpec)
        children = spec.child_rules().values()
        outside = any(child.outside for child in children)
        rolls = composite and any(child.method.rolling for child in children)
        writes_metadata = not composite or finalizes or outside
        shape = self._shape(rule)
        if shape is None and not writes_metadata:
            self._assume(rule, "have a status subresource")
        has_status = (shape or _USUAL).has_status

        places = self._places(rule)
        self._allow(places, rule, *_READ)
        if has_status:
            self._allow(places, rule, "update", subresource="status")
        if writes_metadata or not has_status:
            self._allow(places, rule, "update")
        if rolls or outside or any(not child.retained for child in children):
            # Some clusters, such as OpenShift, ask this of whoever sets blockOwnerDeletion.
            self._allow(places, rule, "update", subresource="finalizers")

        namespaced = (shape or _USUAL).namespaced
        if namespaced:
            self._allow(places, EVENTS, "create", "patch")
        homes = places if namespaced else [self._daemon.revision_namespace]
        if rolls:
            self._allow(homes, REVISIONS, *_READ, "create", "update", "delete")
        if outside:
            self._allow(homes, REVISIONS, "list", "create", "delete")

    def _add_child(self, who: str, spec: ControllerSpec, rule: ChildRule) -> None:
        places = self._places(rule, cluster_scoped=bool(rule.outside and rule.outside.cluster_scoped))
        self._allow(places, rule, *_READ, "create", "update")
        if not rule.retained:
            self._allow(places, rule, "delete")
        own = spec.apply_strategy
        if own == "server-side-apply" if own else self._daemon.server_side_apply:
            self._allow(places, rule, "patch")
        if rule.update_strategy.on_immutable_change == "RecreateKeepPods":
            self._allow(places, PODS, "list", "patch")
        if rule.outside and rule.outside.namespace_selector is not None:
            self._allow([CLUSTER], NAMESPACES, *_READ)
        if group_of(rule.api_version) == RBAC_GROUP:
            verb = "bind" if rule.resource.endswith("bindings") else "escalate"
            self.unknowns.add(
                f"{who} creates {rule.resource}, and Kubernetes lets nobody hand out rights that they lack."
                f" Grant the rights that its hook hands out, or the verb {verb} on those roles."
            )

    def _shape(self, rule: Rule) -> Shape | None:
        group = group_of(rule.api_version)
        shape = self._defined.get((rule.api_version, rule.resource)) or BUILT_IN.get((group, rule.resource))
        siblings = [plural for each, plural in BUILT_IN if each == group]
        if shape is None and (meant := nearest(rule.resource, siblings)):
            self.unknowns.add(
                f"{rule.api_version} has no resource {rule.resource} that we know. Is {meant} meant?"
            )
        return shape

    def _places(self, rule: Rule, cluster_scoped: bool = False) -> Sequence[str]:
        shape = self._shape(rule)
        if not self._daemon.watched:
            return [CLUSTER]
        if shape is None and not cluster_scoped:
            self._assume(rule, "are namespaced")
        namespaced = shape.namespaced if shape else not cluster_scoped
        return self._daemon.watched if namespaced else [CLUSTER]

    def _assume(self, rule: Rule, what: str) -> None:
        self.unknowns.add(
            f"These rules assume that {rule.resource} in {rule.api_version} {what}."
            " To be sure, pass their CustomResourceDefinition too."
        )

    def _allow(
        self, places: Iterable[str], what: Rule | Resource, *verbs: str, subresource: str = "", name: str = ""
    ) -> None:
        plural = what.plural if isinstance(what, Resource) else what.resource
        resource = f"{plural}/{subresource}".rstrip("/")
        for place in places:
            self.verbs[Target(place, group_of(what.api_version), resource, name)].update(verbs)


def _check_rule(rule: Rule, where: str) -> None:
    """The daemon would find no such resource, but RBAC would read `*` or `pods/exec` as a grant."""
    if not re.fullmatch(r"[a-z][-a-z0-9]*", rule.resource):
        raise InputError(
            f"{where}.resource: {rule.resource!r} is not a lowercase plural, such as deployments"
        )
    if not re.fullmatch(r"v1|[a-z0-9][-a-z0-9.]*/[a-z][-a-z0-9]*", rule.api_version):
        raise InputError(f"{where}.apiVersion: {rule.api_version!r} is neither v1 nor of the form apps/v1")


def _references(connection: Connection) -> Iterator[tuple[Resource, Reference]]:
    bundle = connection.ca_bundle
    if bundle and bundle.config_map_ref:
        yield CONFIG_MAPS, bundle.config_map_ref
    for source in (bundle, connection.client_tls, connection.authorization, connection.basic_auth):
        if source and source.secret_ref:
            yield SECRETS, source.secret_ref
