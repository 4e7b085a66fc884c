"""The names that we store in clusters. All of them are public, and none may change."""

GROUP = "metacontroller.k8s.io"
API_VERSION = f"{GROUP}/v1alpha1"
PREFIX = f"{GROUP}/"
COMPONENT = "metacontroller"

# On children
LAST_APPLIED = f"{PREFIX}last-applied-configuration"
DECORATOR = f"{PREFIX}decorator-controller"
ADOPTABLE = f"{PREFIX}adoptable"
PARENT = f"{PREFIX}parent"
PARENT_UID = f"{PREFIX}parent-uid"
KEEPING_PODS = f"{PREFIX}keeping-pods"
RELABELLING_PODS = f"{PREFIX}relabelling-pods"
DEPENDS_ON = f"{PREFIX}depends-on"
READY = f"{PREFIX}ready"
"""Only in replies: it is never stored."""
CONTROLLER_UID = "controller-uid"

# On parents
PAUSED = f"{PREFIX}paused"

# On controllers
RESYNC_AT = f"{PREFIX}resync-at"
APPROVE_DELETIONS = f"{PREFIX}approve-deletions"
RELEASE_PARENTS = "metacontroller.io/release-parents"

# On ControllerRevisions
REVISION_GROUP = f"{PREFIX}apiGroup"
REVISION_RESOURCE = f"{PREFIX}resource"


def finalizer(kind: str, controller: str) -> str:
    """The finalizer that holds a parent until the controller's finalize hook is done."""
    return f"metacontroller.io/{kind.lower()}-{controller}"


def outside_done(controller: str) -> str:
    """The annotation by which the first of two controllers of one name says that it has cleaned up."""
    return f"{PREFIX}outside-{controller}"


def outside_finalizer(controller: str) -> str:
    """The finalizer that holds a parent until its children outside its namespace are deleted."""
    return f"metacontroller.io/outside-{controller}"
