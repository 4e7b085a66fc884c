"""A resource is spelt as for kubectl."""

import pytest

from metacontroller.explain.spelling import Served, meant_by
from metacontroller.model.errors import InputError

PODS = Served("v1", "pods", "Pod", "pod", ["po"])
SERVICES = Served("v1", "services", "Service", "", ["svc"])
DEPLOYMENTS = Served("apps/v1", "deployments", "Deployment", "deployment", ["deploy"])
OTHER_SERVICES = Served("serving.example.com/v2", "services", "Service", "service", ["ksvc", "pod"])
OLD_SERVICES = OTHER_SERVICES._replace(api_version="serving.example.com/v1")
SERVED = [PODS, SERVICES, DEPLOYMENTS, OTHER_SERVICES, OLD_SERVICES]


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        *((word, PODS) for word in ("pods", "pod", "Pod", "po", "pods.v1.", "pods.v1")),
        *(
            (word, DEPLOYMENTS)
            for word in ("deploy", "Deployment.apps", "deployments.v1.apps", "deploy.apps")
        ),
        ("service", SERVICES),
        ("ksvc", OTHER_SERVICES),
        ("service.serving", OTHER_SERVICES),
        ("services.serving.example.com", OTHER_SERVICES),
        ("services.v1.serving.example.com", OLD_SERVICES),
    ],
)
def test_each_spelling_finds_its_resource(word, meant):
    assert meant_by(word, SERVED) == meant


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("deploymnet", "did you mean deployments.apps"),
        ("deployments.batch", "did you mean deployments.apps"),
        ("zzz", "api-resources"),
    ],
)
def test_an_unknown_one_gets_advice(word, advice):
    with pytest.raises(InputError, match=advice):
        meant_by(word, SERVED)
