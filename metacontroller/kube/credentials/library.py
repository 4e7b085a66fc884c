"""The only module that imports kubernetes-asyncio, from which we use two credential loaders.

Any import of the library loads its generated client: a thousand modules and 40 MiB, nearly half the memory of
a small daemon. The loaders refer to only two of the client's classes, so a stub replaces the client while
they are imported. The library does not promise that this works. tests/unit/runtime/test_imports.py fails if
it stops working.
"""

import importlib.util
import os
from types import ModuleType, SimpleNamespace

from metacontroller.runtime.imports import standing_in

__all__ = ["ConfigException", "InClusterConfigLoader", "KubeConfigLoader"]


def _without_generated_client() -> dict[str, ModuleType]:
    spec = importlib.util.find_spec("kubernetes_asyncio")
    assert spec is not None
    package_not_yet_run = importlib.util.module_from_spec(spec)
    client = ModuleType(f"{spec.name}.client")
    vars(client).update(ApiClient=SimpleNamespace, Configuration=SimpleNamespace)
    return {spec.name: package_not_yet_run, client.__name__: client}


# The library looks up the home folder on import, and a container with an arbitrary UID has none.
if os.path.expanduser("~") == "~":  # noqa: PTH111
    os.environ["HOME"] = "/"

with standing_in(_without_generated_client()):
    from kubernetes_asyncio.config import ConfigException
    from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader
