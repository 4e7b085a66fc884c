"""`metacontroller init`: the files of a new controller."""
