"""`python -m metacontroller`."""

from metacontroller.cli.main import main

main()
