apiVersion: v2
# The name is part of the StatefulSet's immutable selector: with another, no release of the Go
# metacontroller could be upgraded in place.
name: metacontroller-helm
description: Write a Kubernetes controller as one HTTP function, in any language.
type: application
version: 6.0.0
appVersion: 6.0.0
# Older servers refuse the CRDs' x-kubernetes-validations. The -0 admits versions such as 1.30.4-eks-a737599.
kubeVersion: ">=1.23.0-0"
