# EKS with Amazon Managed Service for Prometheus. Rendered, never run there.
#
# The scraper's sample config gives pods' series no pod or namespace label. Add the jobs of
# ../examples/monitoring/prometheus.yaml and servers.yaml to it.
#
# Replace REGION, WORKSPACE, CLUSTER, ACCOUNT and ROLE.
# The role needs aps:QueryMetrics, aps:GetLabels and aps:GetSeries.
# With EKS Pod Identity, drop the annotation. With an overlay network that the
# control plane cannot reach, add "hostNetwork: true" and "port: 10260".
#
# These values do not make the backend scrape the adapter. Until it does, "explain --since" and the forecast
# have no data, and "kubectl gpu doctor" warns. See "Let Prometheus scrape the adapter" in docs/install.md.
prometheus:
  url: https://aps-workspaces.REGION.amazonaws.com/workspaces/WORKSPACE
  # The managed scraper's sample config names the cluster in this label alone.
  match: ["clusterArn=arn:aws:eks:REGION:ACCOUNT:cluster/CLUSTER"]
config:
  prometheus:
    sigv4: {region: REGION}
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/ROLE
priorityClassName: system-cluster-critical
