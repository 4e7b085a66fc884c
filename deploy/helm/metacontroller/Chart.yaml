apiVersion: v2
# The name is part of the StatefulSet's immutable selector: with another, no release of the Go
# metacontroller could be upgraded in place.
name: metacontroller-helm
description: Write a Kubernetes controller as one HTTP function, in any language.
type: application
version: 5.0.0
appVersion: 5.0.0
