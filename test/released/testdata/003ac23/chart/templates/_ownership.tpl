{{/* A group version has one owner, and taking it would break every HPA that relies on that owner. */}}
{{- define "adapter.checkOwnership" -}}
{{- $apis := list "v1beta2.custom" "v1beta1.custom" -}}
{{- if .Values.apiService.external -}}
{{- $_ := required "apiService.external needs rules.external or rules.existing. Add a rule, or set apiService.external=false." (or (.Values.rules).external (.Values.rules).existing nil) -}}
{{- $apis = append $apis "v1beta1.external" -}}
{{- end -}}
{{- range $api := $apis -}}
{{- with lookup "apiregistration.k8s.io/v1" "APIService" "" (printf "%s.metrics.k8s.io" $api) -}}
{{- $service := default (dict "namespace" "-" "name" "-") .spec.service -}}
{{- $release := printf "%s/%s" (dig "annotations" "meta.helm.sh/release-namespace" "" .metadata) (dig "annotations" "meta.helm.sh/release-name" "" .metadata) -}}
{{- if ne $release (printf "%s/%s" $.Release.Namespace $.Release.Name) -}}
{{- $owner := printf "APIService %s belongs to the Service %s/%s" .metadata.name $service.namespace $service.name -}}
{{- if eq $api "v1beta1.external" -}}
{{- fail (printf "%s, and this chart never takes one over. Uninstall that adapter first, or set apiService.external=false." $owner) -}}
{{- else if eq $api "v1beta2.custom" -}}
{{- fail (printf "%s, and this chart never takes one over. Uninstall that adapter. Or let it register only v1beta1, and add --set forwarding.enabled=true. See docs/migration.md." $owner) -}}
{{- else if not $.Values.forwarding.enabled -}}
{{- fail (printf "%s, and this chart never takes one over. To run beside that adapter and keep its HPAs working, add --set forwarding.enabled=true. See docs/migration.md." $owner) -}}
{{- else if gt (int .spec.versionPriority) (int $.Values.apiService.versionPriority) -}}
{{- fail (printf "%s, whose versionPriority of %d would keep HPAs from asking this adapter. Set apiService.versionPriority to at least that." $owner (int .spec.versionPriority)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
