"""Reading and writing the server's spelling of fields."""

import pytest

from metacontroller.plan.patches import field_sets

PORT = ("f:ports", 'k:{"port":53,"protocol":"UDP"}')
TCP, UDP = {"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP", "name": "dns"}
VALUE = {"ports": [TCP, UDP], "set": ["a", "b"]}


def test_an_entry_is_written_as_it_was_read():
    listed = {"f:ports": {PORT[1]: {".": {}, "f:name": {}}}, "f:set": {'v:"a"': {}}}
    fields = field_sets.listed_in([{"fieldsV1": listed}, {}])
    assert fields == {PORT, (*PORT, "f:name"), ("f:set", 'v:"a"')}
    assert field_sets.containers_of(fields) == {("f:ports",), PORT, ("f:set",)}
    assert field_sets.encode(fields) == listed


@pytest.mark.parametrize(
    ("field", "described", "value", "changed"),
    [
        (PORT, "ports[port=53,protocol=UDP]", UDP, {"ports": [TCP]}),
        (
            (*PORT, "f:name"),
            "ports[port=53,protocol=UDP].name",
            "dns",
            {"ports": [TCP, {"port": 53, "protocol": "UDP"}]},
        ),
        (("f:set", 'v:"a"'), 'set["a"]', "a", {"set": ["b"]}),
        (("f:absent", "f:a"), "absent.a", None, {}),
        (("f:set", "f:a"), "set.a", None, {}),
    ],
)
def test_a_field_is_described_looked_up_and_removed(field, described, value, changed):
    assert field_sets.describe(field) == described
    assert field_sets.lookup(VALUE, field) == value
    assert field_sets.replaced(VALUE, field, None) == VALUE | changed
    assert field_sets.lookup(VALUE, field) == value


@pytest.mark.parametrize(
    ("field", "is_key"), [((*PORT, "f:port"), True), ((*PORT, "f:name"), False), (PORT, False)]
)
def test_only_the_fields_that_name_an_item_are_keys(field, is_key):
    assert field_sets.is_key(field) is is_key
