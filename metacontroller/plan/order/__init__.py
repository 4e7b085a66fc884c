"""Orders the creation, update and deletion of children by their depends-on annotations.

The hook always returns every child that it wants, and names the dependencies of each in the annotation
metacontroller.k8s.io/depends-on. No progress is stored anywhere. Each sync works out from the current objects
which writes may go ahead, and a change in a child's readiness triggers the next sync. So ordering survives a
restart.

Creations and updates follow the annotations in the reply. `dependencies.py` resolves them into a graph, and
rejects the whole reply if it has a cycle or names a child that it does not return. Every child is first
planned as if it had no dependencies. `gate.py` then drops the writes of each child that has a dependency
which is not yet both up to date and ready. `plan/core/readiness.py` defines what ready means for each kind.

Deletions go in reverse order, and follow the annotations stored on the children, because a child that is to
be deleted is no longer in the reply. `teardown.py` defers the deletion of a child for as long as another
child depends on it.

Only direct dependencies count. Waiting does not fail the sync, unless the dependency itself has failed. Each
wait is reported as a `Wait`, which `waiting.py` formats for conditions and Events.
"""
