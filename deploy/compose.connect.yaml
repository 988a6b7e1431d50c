# Lets the web process reach pods that this host has no route to. See docs/deployment.md.
services:
  web:
    environment:
      ROOST_KUBECONFIG: /run/secrets/gateway
    secrets: [gateway]

secrets:
  gateway: {file: ./gateway.kubeconfig} # with no right but pods/portforward
