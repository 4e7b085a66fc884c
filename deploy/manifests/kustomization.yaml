# What `metacontroller install` puts in a cluster, for `kubectl apply -k`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - metacontroller.yaml
