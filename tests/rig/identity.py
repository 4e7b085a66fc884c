"""Asks the API server who is calling, in a way that works before 1.28 brought SelfSubjectReview.

The server writes the caller's username, groups and extras into the spec of any CertificateSigningRequest.
"""

from base64 import b64encode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.rig.api import RBAC, obj


def everyone_may_ask() -> dict:
    """A binding to the built-in role that may create signing requests. Nothing here signs them."""
    role = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": "system:node-bootstrapper"}
    subjects = [{"kind": "Group", "name": "system:authenticated"}]
    return obj("ClusterRoleBinding", "who-am-i", roleRef=role, subjects=subjects)


def who_am_i() -> dict:
    """An object to create. The `spec` of the answer names the caller."""
    subject = x509.Name.from_rfc4514_string("CN=unused")
    key = ec.generate_private_key(ec.SECP256R1())
    request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256())
    pem = request.public_bytes(serialization.Encoding.PEM)
    return {
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"generateName": "who-am-i-"},
        "spec": {
            "request": b64encode(pem).decode(),
            "signerName": "lab.test/none",
            "usages": ["client auth"],
        },
    }
