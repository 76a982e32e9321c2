# EKS with Amazon Managed Service for Prometheus. Rendered, never run there.
#
# Replace REGION, WORKSPACE, CLUSTER, ACCOUNT and ROLE. The role needs aps:QueryMetrics.
# With EKS Pod Identity, drop the annotation. With an overlay network that the
# control plane cannot reach, add "hostNetwork: true" and "port: 10260".
prometheus:
  url: https://aps-workspaces.REGION.amazonaws.com/workspaces/WORKSPACE
  match: [cluster=CLUSTER]
config:
  prometheus:
    sigv4: {region: REGION}
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/ROLE
priorityClassName: system-cluster-critical
