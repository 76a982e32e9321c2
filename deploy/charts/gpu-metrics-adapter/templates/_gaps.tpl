{{/*
What the user still has to do, one paragraph for each template. NOTES.txt prints them.
"helm template" prints no notes, so they also stand as comments in the objects.
*/}}

{{- define "adapter.gap.scrape" -}}
{{- if not (include "adapter.monitoring" (list . .Values.monitoring.serviceMonitor)) -}}
There is no ServiceMonitor. Until Prometheus scrapes the adapter, "explain --since" and the forecast have no data.
With the Prometheus operator, set monitoring.serviceMonitor=true. Otherwise see "Let Prometheus scrape the adapter" in docs/install.md.
{{- end -}}
{{- end -}}

{{- define "adapter.gap.rulesRights" -}}
{{- if and (.Values.rules).existing (include "adapter.isOn" .Values.rbac.create) (not (include "adapter.existingRules" .)) -}}
The chart could not read the ConfigMap in rules.existing, so it gave no rights for the resources that those rules name.
Pods, nodes, namespaces, services and the common workloads need none. Add any other kind to rbac.extraResources,
such as [{apiGroups: [""], resources: [persistentvolumeclaims]}].
{{- end -}}
{{- end -}}

{{- define "adapter.comment" -}}
{{- with . }}
# {{ replace "\n" "\n# " . }}
{{- end -}}
{{- end -}}
