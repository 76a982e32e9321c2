{{/* A group version has one owner, and taking it would break every HPA that relies on that owner. */}}
{{- define "adapter.checkOwnership" -}}
{{- range $version := list "v1beta2" "v1beta1" -}}
{{- with lookup "apiregistration.k8s.io/v1" "APIService" "" (printf "%s.custom.metrics.k8s.io" $version) -}}
{{- $service := default (dict "namespace" "-" "name" "-") .spec.service -}}
{{- $release := printf "%s/%s" (dig "annotations" "meta.helm.sh/release-namespace" "" .metadata) (dig "annotations" "meta.helm.sh/release-name" "" .metadata) -}}
{{- if ne $release (printf "%s/%s" $.Release.Namespace $.Release.Name) -}}
{{- $owner := printf "APIService %s belongs to the Service %s/%s" .metadata.name $service.namespace $service.name -}}
{{- if eq $version "v1beta2" -}}
{{- fail (printf "%s, and this chart never takes one over. Have that adapter register v1beta1 only, or uninstall it, then install again; with v1beta1 left to it, add --set forwarding.enabled=true. See docs/migration.md." $owner) -}}
{{- else if not $.Values.forwarding.enabled -}}
{{- fail (printf "%s, and this chart never takes one over. To run beside that adapter and keep its HPAs working, add --set forwarding.enabled=true. See docs/migration.md." $owner) -}}
{{- else if gt (int .spec.versionPriority) (int $.Values.apiService.versionPriority) -}}
{{- fail (printf "%s, whose versionPriority of %d would keep HPAs from asking this adapter. Set apiService.versionPriority to at least that." $owner (int .spec.versionPriority)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
