"""Work out the rights that the daemon needs for given controllers, and what a spec cannot tell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from metacontroller.install.files import Document
from metacontroller.install.objects import RBAC_GROUP
from metacontroller.install.resource_info import BUILT_IN, ResourceInfo, defined_resources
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
    qualified,
)
from metacontroller.model.rules import ChildRule, ParentRule, PatchRule, Rule
from metacontroller.model.schema import nearest
from metacontroller.model.specs import CompositeSpec, ControllerSpec
from metacontroller.model.webhooks import Connection, Reference
from metacontroller.plan.data import DATA_RESOURCES
from metacontroller.plan.types import CONTROLLER_RESOURCES, parse_spec

CLUSTER = ""
"""In place of a namespace: everywhere."""

_READ = ("list", "watch")
_EDIT = ("update", "patch")
"""Without patch, a change to an object that is not ours costs a read and an update."""
_USUAL = ResourceInfo(namespaced=True, has_status=True)


@dataclass(frozen=True)
class DaemonFlags:
    """The flags of the daemon that bear on its rights."""

    namespace: str
    revision_namespace: str
    watched: Sequence[str] = ()
    server_side_apply: bool = False
    leader_election: bool = False


class Target(NamedTuple):
    """What an RBAC rule is about: a resource in one namespace or in all, and perhaps one object of it."""

    namespace: str
    group: str
    resource: str
    name: str = ""
    """Empty for every object."""


class Rights:
    """Collects the verbs that the daemon needs for the controllers among some documents."""

    def __init__(self, documents: Sequence[Document], flags: DaemonFlags) -> None:
        self.verbs: dict[Target, set[str]] = defaultdict(set)
        self.controllers: set[str] = set()
        self.notes: set[str] = set()
        """What the specs do not tell, and what the user should do about it."""
        self._flags = flags
        self._defined = defined_resources(document.body for document in documents)

        for resource in CONTROLLER_RESOURCES:
            self._allow([CLUSTER], resource, *_READ)
        # Events about cluster-scoped objects, which controllers are.
        self._allow(["default"], EVENTS, "create", "patch")
        if flags.leader_election:
            self._allow([flags.namespace], LEASES, "get", "create", "update")
        for document in documents:
            if document.is_controller:
                self._add_controller(document)

    def _add_controller(self, document: Document) -> None:
        controller = f"{document.body['kind']} {document.body['metadata']['name']}"
        spec = parse_spec(document.body["kind"], document.body["spec"])
        assert spec.hooks is not None
        hooks = spec.hooks.called()
        self.controllers.add(controller)
        rules: dict[str, Rule] = {**spec.parent_rules(), **spec.child_rules(), **spec.patch_rules()}
        for field, rule in rules.items():
            _check_rule(rule, f"{document.source}: {controller}: spec.{field}")

        self._allow([CLUSTER], spec.RESOURCE, "update", subresource="status")
        if spec.finalizer_policy == "Release":
            self._allow([CLUSTER], spec.RESOURCE, *_EDIT, name=document.body["metadata"]["name"])
        for parent in spec.parent_rules().values():
            self._add_parent(spec, parent, finalizes=spec.hooks.finalize is not None)
        for child in spec.child_rules().values():
            self._add_child(controller, spec, child)
        for patch in spec.patch_resources:
            self._add_patch(patch)
        for hook in spec.all_hooks().values():
            assert hook.webhook is not None
            connection = hook.webhook.connection(spec.endpoint_configs)
            for resource, reference in _references(connection):
                self._allow([reference.namespace], resource, *_READ, name=reference.name)
        if "customize" in hooks:
            self.notes.add(
                f"{controller} has a customize hook, which names its related resources only when it is"
                " called. Grant list and watch on each, and on namespaces if it returns a namespaceSelector."
            )

    def _add_parent(self, spec: ControllerSpec, rule: ParentRule, finalizes: bool) -> None:
        composite = isinstance(spec, CompositeSpec)
        children = spec.child_rules().values()
        outside = any(child.outside or self._goes_by_label(rule, child) for child in children)
        rolls = composite and any(child.method.rolling for child in children)
        writes_metadata = not composite or finalizes or outside or bool(spec.patch_resources)
        info = self._info(rule)
        if info is None and not writes_metadata:
            self._assume(rule, "have a status subresource")
        has_status = (info or _USUAL).has_status

        namespaces = self._namespaces(rule)
        self._allow(namespaces, rule, *_READ)
        if has_status:
            self._allow(namespaces, rule, "update", subresource="status")
        if has_status and not composite and (group_of(rule.api_version), rule.resource) not in BUILT_IN:
            self._allow(namespaces, rule, "patch", subresource="status")
        if writes_metadata or not has_status:
            self._allow(namespaces, rule, *_EDIT)
        if rolls or outside or any(not child.retained for child in children):
            # Some clusters, such as OpenShift, ask this of whoever sets blockOwnerDeletion.
            self._allow(namespaces, rule, "update", subresource="finalizers")

        namespaced = (info or _USUAL).namespaced
        if namespaced:
            self._allow(namespaces, EVENTS, "create", "patch")
        revision_namespaces = namespaces if namespaced else [self._flags.revision_namespace]
        if rolls:
            self._allow(revision_namespaces, REVISIONS, *_READ, "create", "update", "delete")
        if outside:
            self._allow(revision_namespaces, REVISIONS, "list", "create", "delete")

    def _goes_by_label(self, parent: ParentRule, child: ChildRule) -> bool:
        """Whether a cluster-scoped child without `outside` is deleted by us when its parent is."""
        is_cluster_scoped = not (self._info(child) or _USUAL).namespaced
        stays = child.retained or qualified(child.resource, child.api_version) in DATA_RESOURCES
        return is_cluster_scoped and not stays and (self._info(parent) or _USUAL).namespaced

    def _add_patch(self, rule: PatchRule) -> None:
        namespaces = self._namespaces(rule, cluster_scoped=bool(rule.outside and rule.outside.cluster_scoped))
        self._allow(namespaces, rule, *_READ, "patch")
        if rule.status and (self._info(rule) or _USUAL).has_status:
            self._allow(namespaces, rule, "patch", subresource="status")
        if rule.outside and rule.outside.namespace_selector is not None:
            self._allow([CLUSTER], NAMESPACES, *_READ)

    def _add_child(self, controller: str, spec: ControllerSpec, rule: ChildRule) -> None:
        cluster_scoped = rule.outside is not None and rule.outside.cluster_scoped
        namespaces = self._namespaces(rule, cluster_scoped)
        self._allow(namespaces, rule, *_READ, "create", "update")
        if not rule.retained:
            self._allow(namespaces, rule, "delete")
        selects_orphans = isinstance(spec, CompositeSpec) and not spec.generate_selector
        if selects_orphans or rule.adoption_policy != "Never" or self._applies_server_side(spec):
            self._allow(namespaces, rule, "patch")
        if rule.update_strategy.on_immutable_change == "RecreateKeepPods":
            self._allow(namespaces, PODS, "list", "patch")
        if rule.outside and rule.outside.namespace_selector is not None:
            self._allow([CLUSTER], NAMESPACES, *_READ)
        if group_of(rule.api_version) == RBAC_GROUP:
            verb = "bind" if rule.resource.endswith("bindings") else "escalate"
            self.notes.add(
                f"{controller} creates {rule.resource}, and Kubernetes lets nobody hand out rights that"
                f" they lack. Grant the rights that its hook hands out, or the verb {verb} on those roles."
            )

    def _applies_server_side(self, spec: ControllerSpec) -> bool:
        if spec.apply_strategy:
            return spec.apply_strategy == "server-side-apply"
        return self._flags.server_side_apply

    def _info(self, rule: Rule) -> ResourceInfo | None:
        """What we know of a rule's resource. If nothing, a likely misspelling is noted."""
        group = group_of(rule.api_version)
        info = self._defined.get((rule.api_version, rule.resource)) or BUILT_IN.get((group, rule.resource))
        siblings = [plural for each, plural in BUILT_IN if each == group]
        if info is None and (meant := nearest(rule.resource, siblings)):
            self.notes.add(
                f"{rule.api_version} has no resource {rule.resource} that we know. Is {meant} meant?"
            )
        return info

    def _namespaces(self, rule: Rule, cluster_scoped: bool = False) -> Sequence[str]:
        """Where the daemon needs its rights on a rule's resource."""
        info = self._info(rule)
        if not self._flags.watched:
            return [CLUSTER]
        if info is None and not cluster_scoped:
            self._assume(rule, "are namespaced")
        namespaced = info.namespaced if info else not cluster_scoped
        return self._flags.watched if namespaced else [CLUSTER]

    def _assume(self, rule: Rule, what: str) -> None:
        self.notes.add(
            f"These rules assume that {rule.resource} in {rule.api_version} {what}."
            " To be sure, pass their CustomResourceDefinition too."
        )

    def _allow(
        self,
        namespaces: Iterable[str],
        what: Rule | Resource,
        *verbs: str,
        subresource: str = "",
        name: str = "",
    ) -> None:
        plural = what.plural if isinstance(what, Resource) else what.resource
        resource = f"{plural}/{subresource}".rstrip("/")
        for namespace in namespaces:
            target = Target(namespace, group_of(what.api_version), resource, name)
            self.verbs[target].update(verbs)


def _check_rule(rule: Rule, where: str) -> None:
    """Refuse a malformed rule: RBAC would read `*` or `pods/exec` as a grant."""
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
