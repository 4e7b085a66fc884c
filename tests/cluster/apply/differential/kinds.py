"""Random valid objects of common kinds, and edits that another writer might make to them."""

import base64
from collections.abc import Callable
from typing import NamedTuple

OMIT = object()
APP = {"app": "web"}
RBAC = "rbac.authorization.k8s.io"


class Choices:
    """The named choices that make one object. A second object can repeat some of the first one's."""

    def __init__(self, chance, fixed=None):
        self.chance = chance
        self.made = dict(fixed or {})
        self.exclusive = {}
        """For each choice whose options rule one another out, how many there are."""

    def one(self, name, *options):
        if name not in self.made:
            self.made[name] = self.chance.randrange(len(options))
        return options[self.made[name]]

    def maybe(self, name, *options):
        """One of the options, or nothing, which a hook spells by omission or as null."""
        return self.one(name, *options, OMIT, OMIT, None)

    def union(self, name, *options):
        self.exclusive[name] = len(options)
        return self.maybe(name, *options)

    def items(self, name, *items):
        """A list without order: those of the items that are there, shuffled."""
        present = [each for each in items if each is not OMIT and each is not None]
        self.chance.shuffle(present)
        return present or self.one(f"no {name}", OMIT, None, [])


def pruned(value):
    if isinstance(value, dict):
        return {name: pruned(item) for name, item in value.items() if item is not OMIT}
    return [pruned(item) for item in value] if isinstance(value, list) else value


def named(name, fields):
    return {"name": name, **fields} if isinstance(fields, dict) else OMIT


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def pod(pick, **more):
    volume = pick.union(
        "volume", {"emptyDir": {}}, {"configMap": {"name": "c"}}, {"secret": {"secretName": "s"}}
    )
    source = pick.union(
        "variable", {"value": "1"}, {"valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    )
    mount = {"name": "v", "mountPath": pick.one("mount", "/a", "/b")}
    container = {
        "name": "app",
        "image": pick.one("image", "app:1", "app:2", "app:latest"),
        "args": pick.maybe("args", ["a", "b"], ["b", "a"]),
        "env": pick.items(
            "env",
            named("A", source),
            named("B", pick.maybe("B", {"value": "2"}, {"value": ""})),
            named("C", pick.maybe("C", {"value": "3"})),
        ),
        "ports": pick.items(
            "ports",
            pick.maybe("tcp", {"containerPort": 53}, {"containerPort": 53, "name": "tcp"}),
            pick.maybe("udp", {"containerPort": 53, "protocol": "UDP"}),
        ),
        "readinessProbe": pick.union(
            "probe", {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}
        ),
        "resources": pick.maybe(
            "resources", {"requests": {"cpu": "1000m"}}, {"limits": {"memory": "1Gi"}}, {}
        ),
        "volumeMounts": [mount] if isinstance(volume, dict) else OMIT,
    }
    first, second = ({"name": name, "image": "init:1"} for name in ("first", "second"))
    return {
        "containers": pick.items(
            "containers", container, pick.maybe("proxy", {"name": "proxy", "image": "p:1"})
        ),
        "initContainers": pick.maybe("init", [first, second], [second, first], [second]),
        "volumes": pick.items(
            "volumes", named("v", volume), named("w", pick.maybe("w", {}, {"configMap": {"name": "w"}}))
        ),
        "serviceAccountName": pick.maybe("account", "one", "two"),
        "securityContext": pick.maybe(
            "security", {"runAsUser": 1}, {"seccompProfile": {"type": "RuntimeDefault"}}
        ),
        "nodeSelector": pick.maybe("nodes", {"disk": "ssd"}, {"zone": "a"}),
        "tolerations": pick.maybe("tolerations", [{"key": "k", "operator": "Exists"}]),
        **more,
    }


def template(pick, **more):
    annotations = pick.maybe("pod annotations", {"a": "1"}, {"a": None, "b": "2"})
    return {"metadata": {"labels": APP, "annotations": annotations}, "spec": pod(pick, **more)}


def workload(pick, **spec):
    return {"spec": {"selector": {"matchLabels": APP}, "template": template(pick), **spec}}


def deployment(pick):
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}
    strategy = pick.union("strategy", {"type": "Recreate"}, rolling)
    return workload(pick, strategy=strategy, replicas=pick.maybe("replicas", 0, 2))


def stateful_set(pick):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return workload(
        pick,
        updateStrategy=pick.maybe("strategy", {"type": "OnDelete"}, {"rollingUpdate": {"partition": 1}}),
        serviceName=pick.one("service", "a", "a", "a", "b"),
        volumeClaimTemplates=pick.maybe("claims", [{"metadata": {"name": "data"}, "spec": claim}]),
    )


def daemon_set(pick):
    rolling = {"rollingUpdate": {"maxUnavailable": 2}}
    return workload(pick, updateStrategy=pick.maybe("strategy", {"type": "OnDelete"}, rolling))


def cron_job(pick):
    job = {"template": template(pick, restartPolicy="Never"), "backoffLimit": pick.maybe("backoff", 1)}
    spec = {"schedule": pick.one("schedule", "@daily", "@hourly"), "jobTemplate": {"spec": job}}
    return {
        "spec": spec | {"suspend": pick.maybe("suspend", True), "timeZone": pick.maybe("zone", "Etc/UTC")}
    }


def job(pick):
    pod_spec = {
        "restartPolicy": "Never",
        "containers": [{"name": "app", "image": pick.one("image", "a:1", "a:2")}],
    }
    pod_spec["serviceAccountName"] = pick.maybe("account", "one")
    spec = {"suspend": pick.maybe("suspend", True), "activeDeadlineSeconds": pick.maybe("deadline", 60)}
    return {"spec": spec | {"template": {"spec": pod_spec}}}


def service(pick):
    kind = pick.one(
        "type",
        {},
        {"clusterIP": "None"},
        {"clusterIP": None},
        {"type": "NodePort"},
        {"type": "LoadBalancer", "externalTrafficPolicy": pick.maybe("traffic", "Local")},
        {"type": "ExternalName", "externalName": "example.test"},
    )
    http = {"name": "http", "port": pick.one("port", 80, 8080), "targetPort": pick.maybe("target", 81, "web")}
    dns = pick.maybe("dns", {"name": "dns", "port": 53}, {"name": "dns", "port": 53, "protocol": "UDP"})
    if "externalName" not in kind:
        kind = kind | {"ipFamilyPolicy": pick.maybe("families", "PreferDualStack")}
    spec = {
        "ports": pick.items("ports", http, dns),
        "selector": pick.one("selector", APP, APP | {"tier": "a"}),
        "sessionAffinity": pick.maybe("affinity", "ClientIP"),
    }
    return {"spec": spec | kind}


def config_map(pick):
    data = pick.maybe("data", {"a": "1"}, {"a": "2", "b": "1"}, {"a": None, "b": "1"}, {})
    return {"data": data, "binaryData": pick.maybe("binary", {"c": encoded("1")})}


def secret(pick):
    data = pick.maybe("data", {"a": encoded("1")}, {"a": encoded("2"), "b": encoded("1")}, {"a": None})
    return {
        "data": data,
        "stringData": pick.maybe("text", {"c": "1"}),
        "type": pick.maybe("type", "lab.test/x"),
    }


def service_account(pick):
    secrets = pick.items("secrets", pick.maybe("a", {"name": "a"}), pick.maybe("b", {"name": "b"}))
    return {"secrets": secrets, "automountServiceAccountToken": pick.maybe("mount", False, True)}


def claim(pick):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    return {"spec": spec | {"volumeName": pick.one("volume", OMIT, None, "")}}


def network_policy(pick):
    rules = [{"ports": [{"port": pick.one("port", 80, 81)}]}]
    selector = pick.one("pods", {}, {"matchLabels": APP})
    return {
        "spec": {
            "podSelector": selector,
            "ingress": pick.maybe("in", rules),
            "egress": pick.maybe("out", rules),
        }
    }


def ingress(pick):
    port = pick.one("port", {"number": 80}, {"name": "http"})
    resource = {"resource": {"apiGroup": "lab.test", "kind": "Bucket", "name": "b"}}
    backend = pick.union("backend", {"service": {"name": "web", "port": port}}, resource)
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": port}}}
    rules = [{"host": pick.maybe("host", "a.test"), "http": {"paths": [path]}}]
    return {
        "spec": {"rules": rules, "defaultBackend": backend, "tls": pick.maybe("tls", [{"secretName": "s"}])}
    }


def autoscaler(pick):
    # Not 1024Mi: the dry run that would see through that lists each metric twice on Kubernetes 1.25.
    memory = {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}}
    down, up = ({way: {"stabilizationWindowSeconds": 60}} for way in ("scaleDown", "scaleUp"))
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "minReplicas": pick.maybe("min", 2),
        "maxReplicas": pick.one("max", 3, 4),
        "metrics": pick.maybe("metrics", [{"type": "Resource", "resource": memory}]),
        "behavior": pick.maybe("behavior", down, up),
    }
    return {"spec": spec}


def disruption_budget(pick):
    pick.exclusive["limit"] = 2
    limit = pick.one("limit", {"minAvailable": 1}, {"maxUnavailable": "10%"})
    return {"spec": limit | {"selector": pick.maybe("selector", {"matchLabels": APP}, {})}}


def role_binding(pick):
    subjects = [[{"kind": kind, "name": "web"}] for kind in ("User", "Group", "ServiceAccount")]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": pick.one("role", "view", "view", "edit")}
    return {"roleRef": role, "subjects": pick.maybe("subjects", *subjects)}


def cluster_role(pick):
    rules = [[{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}] for verb in ("get", "list")]
    aggregated = {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part-of": "nothing"}}]}}
    return pick.one("rules", {}, {"rules": rules[0]}, {"rules": rules[1]}, aggregated | {"rules": None})


def priority_class(pick):
    policy = pick.maybe("preemption", "Never")
    return {
        "value": pick.one("value", 1, 2),
        "description": pick.maybe("text", "a"),
        "preemptionPolicy": policy,
    }


def storage_class(pick):
    return {
        "provisioner": "lab.test/disks",
        "parameters": pick.maybe("parameters", {"type": "fast"}),
        "reclaimPolicy": pick.maybe("reclaim", "Retain"),
        "allowVolumeExpansion": pick.maybe("expansion", True),
    }


def webhook_configuration(pick):
    pick.exclusive["client"] = 2
    rule = {"apiGroups": ["none.test"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["CREATE"]}
    client = pick.one("client", {"url": "https://127.0.0.1:1/"}, {"service": {"namespace": "a", "name": "b"}})
    webhook = {
        "name": "check.lab.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": client | {"caBundle": pick.one("bundle", OMIT, None)},
        "rules": pick.maybe("rules", [rule]),
        "failurePolicy": pick.maybe("failure", "Ignore"),
        "objectSelector": pick.maybe("objects", {"matchLabels": APP}),
    }
    return {"webhooks": [webhook]}


def _struct(**properties):
    return {"type": "object", "properties": properties}


_TEXT = {"type": "string"}
_ROUTE = _struct(id=_TEXT, to=_TEXT, weight={"type": "integer", "default": 1}) | {"required": ["id"]}
_ONE_SOURCE = {"x-kubernetes-validations": [{"rule": "has(self.git) != has(self.image)"}]}
GATEWAY_SCHEMA = _struct(
    spec=_struct(
        routes={
            "type": "array",
            "items": _ROUTE,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["id"],
        },
        hosts={"type": "array", "items": _TEXT, "x-kubernetes-list-type": "set"},
        options={"type": "object", "additionalProperties": _TEXT},
        size={"type": "integer"},
        source=_struct(git=_TEXT, image=_TEXT) | _ONE_SOURCE,
        check=_struct(path=_TEXT, seconds={"type": "integer", "default": 5}),
    )
)


def gateway(pick):
    routes = pick.maybe("a", {"id": "a", "to": "x"}, {"id": "a", "weight": 2}), pick.maybe("b", {"id": "b"})
    spec = {
        "routes": pick.items("routes", *routes),
        "hosts": pick.items("hosts", pick.maybe("host a", "a"), pick.maybe("host b", "b")),
        "options": pick.maybe("options", {"a": "1"}, {"b": "1"}),
        "size": pick.one("size", 1, 2),
        "source": pick.union("source", {"git": "g"}, {"image": "i"}),
        "check": pick.maybe("check", {"path": "/"}),
    }
    return {"spec": spec}


class Kind(NamedTuple):
    api_version: str
    plural: str
    build: Callable
    edits: tuple = ()
    """Another writer's additions, which conflict with no object that `build` makes."""
    namespaced: bool = True


def _template_edits(wrap):
    app = {"name": "app", "env": [{"name": "INJECTED", "value": "1"}]}
    edits = (
        {"metadata": {"annotations": {"restartedAt": "noon"}}},
        {"spec": {"containers": [{"name": "sidecar", "image": "mesh:1"}]}},
        {"spec": {"containers": [app]}},
        {"spec": {"containers": [{"name": "app", "resources": {"requests": {"memory": "1Mi"}}}]}},
        {"spec": {"securityContext": {"fsGroup": 7}}},
        {"spec": {"volumes": [{"name": "theirs", "emptyDir": {}}]}},
    )
    return tuple(wrap({"spec": {"template": each}}) for each in edits)


_WORKLOAD_EDITS = _template_edits(lambda edit: edit)
_CRON_EDITS = _template_edits(lambda edit: {"spec": {"jobTemplate": edit}})
_BUNDLE = {"webhooks": [{"name": "check.lab.test", "clientConfig": {"caBundle": encoded("ca")}}]}
_GATEWAY_EDITS = ({"routes": [{"id": "theirs"}]}, {"hosts": ["theirs"]}, {"options": {"theirs": "1"}})
METADATA_EDITS = tuple(
    {"metadata": each}
    for each in (
        {"labels": {"theirs": "1"}},
        {"annotations": {"theirs": "1"}},
        {"finalizers": ["lab.test/theirs"]},
    )
)
KINDS = {
    "Deployment": Kind("apps/v1", "deployments", deployment, _WORKLOAD_EDITS),
    "StatefulSet": Kind("apps/v1", "statefulsets", stateful_set, _WORKLOAD_EDITS),
    "DaemonSet": Kind("apps/v1", "daemonsets", daemon_set, _WORKLOAD_EDITS),
    "CronJob": Kind("batch/v1", "cronjobs", cron_job, _CRON_EDITS),
    "Job": Kind("batch/v1", "jobs", job, ({"spec": {"ttlSecondsAfterFinished": 60}},)),
    "Service": Kind("v1", "services", service, ({"spec": {"ports": [{"name": "theirs", "port": 9}]}},)),
    "ConfigMap": Kind("v1", "configmaps", config_map, ({"data": {"theirs": "1"}},)),
    "Secret": Kind("v1", "secrets", secret, ({"data": {"theirs": encoded("1")}},)),
    "ServiceAccount": Kind("v1", "serviceaccounts", service_account, ({"secrets": [{"name": "theirs"}]},)),
    "PersistentVolumeClaim": Kind("v1", "persistentvolumeclaims", claim, ({"spec": {"volumeName": "pv"}},)),
    "NetworkPolicy": Kind("networking.k8s.io/v1", "networkpolicies", network_policy),
    "Ingress": Kind("networking.k8s.io/v1", "ingresses", ingress, ({"spec": {"ingressClassName": "c"}},)),
    "HorizontalPodAutoscaler": Kind("autoscaling/v2", "horizontalpodautoscalers", autoscaler),
    "PodDisruptionBudget": Kind("policy/v1", "poddisruptionbudgets", disruption_budget),
    "RoleBinding": Kind(f"{RBAC}/v1", "rolebindings", role_binding),
    "ClusterRole": Kind(f"{RBAC}/v1", "clusterroles", cluster_role, namespaced=False),
    "PriorityClass": Kind("scheduling.k8s.io/v1", "priorityclasses", priority_class, namespaced=False),
    "StorageClass": Kind("storage.k8s.io/v1", "storageclasses", storage_class, namespaced=False),
    "ValidatingWebhookConfiguration": Kind(
        "admissionregistration.k8s.io/v1",
        "validatingwebhookconfigurations",
        webhook_configuration,
        (_BUNDLE,),
        False,
    ),
    "Gateway": Kind("lab.test/v1", "gateways", gateway, tuple({"spec": each} for each in _GATEWAY_EDITS)),
}
