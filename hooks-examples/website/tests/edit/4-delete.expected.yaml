# Written by `metacontroller test --update`. Trim it to what matters, but list every child.
