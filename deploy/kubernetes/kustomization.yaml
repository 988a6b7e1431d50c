# Set the image and the address, then follow docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rbac.yaml, network.yaml, backends.yaml, roost.yaml, ingress.yaml]
images:
  - {name: roost, newName: localhost/roost, newTag: "0.1.0"}
configMapGenerator:
  - name: settings
    namespace: roost
    literals:
      - ROOST_PUBLIC_URL=https://roost.example.org # and in ingress.yaml
      - ROOST_PROXIES= # your ingress controller's addresses, or all users share one sign-in throttle
      - ROOST_EXECUTOR=kubernetes
      - ROOST_NAMESPACE=roost-tasks
