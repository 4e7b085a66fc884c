"""We read a file as the same objects as real kubectl does."""

import json

import pytest

from metacontroller.manifests.files import read_objects

OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"


@pytest.fixture
def read(tmp_path):
    def bodies(content):
        path = tmp_path / "shop.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [document.body for document in read_objects([str(path)])]

    return bodies


def test_scalars_are_typed_as_kubectl_types_them(read, cluster):
    spellings = (
        "2024-01-01 2024-01-01T10:00:00Z 1:30 yes No on y n tRue ~ null 010 08 0o17 0x1F 0b11 1_000 +1"
        " 1e3 1.5 .5 30.0 1.2.3 100m 1e = 1234567e890 '5' 'yes' 0 -0 0_7 1E+2"
    )
    text = OTHER + "spec:\n  keys: {2: a, on: b}\n  base: &base {a: 1}\n  merged: {<<: *base}\n  all:\n"
    text += "".join(f"    - {each}\n" for each in spellings.split())
    theirs = json.loads(cluster.kubectl("label", "--local", "-f-", "a=b", "-ojson", stdin=text))
    assert json.dumps(read(text)[0]["spec"], sort_keys=True) == json.dumps(theirs["spec"], sort_keys=True)
