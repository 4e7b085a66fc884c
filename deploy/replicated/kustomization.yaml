# The manifests with a standby: two replicas, and the leader election that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../manifests
patches:
  - target: {kind: StatefulSet, name: metacontroller}
    patch: |
      - {op: replace, path: /spec/replicas, value: 2}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --leader-election}
