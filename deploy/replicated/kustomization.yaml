# The manifests with two replicas that divide the parents. Without --sharding, one would stand by.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../manifests
patches:
  - target: {kind: StatefulSet, name: metacontroller}
    patch: |
      - {op: replace, path: /spec/replicas, value: 2}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --leader-election}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --sharding}
