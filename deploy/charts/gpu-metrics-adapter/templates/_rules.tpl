{{/* The text of the rules file that the chart makes, or nothing. After --reuse-values from an older chart, .Values.rules is missing. */}}
{{- define "adapter.rules" -}}
{{- $rules := default dict .Values.rules -}}
{{- if or $rules.custom $rules.external -}}
{{ toYaml (dict "rules" (default list $rules.custom) "externalRules" (default list $rules.external)) }}
{{- end -}}
{{- end -}}

{{/* The ConfigMap that holds the rules file, or nothing. */}}
{{- define "adapter.rulesConfigMap" -}}
{{- if include "adapter.rules" . -}}
{{ include "adapter.name" . }}-rules
{{- else -}}
{{ default "" (.Values.rules).existing }}
{{- end -}}
{{- end -}}

{{/* The text of the file in rules.existing, or nothing if Helm cannot see it, as under "helm template". */}}
{{- define "adapter.existingRules" -}}
{{- with (.Values.rules).existing -}}
{{ dig "data" "config.yaml" "" (lookup "v1" "ConfigMap" (include "adapter.namespace" $) .) }}
{{- end -}}
{{- end -}}

{{/*
The resources that the rules name, as RBAC rules. A rule may give the singular and leave out the group, as kubectl allows.
Secrets are left out: the right to list them is the right to read them.
*/}}
{{- define "adapter.rulesRights" -}}
{{- $byGroup := dict -}}
{{- $existing := include "adapter.existingRules" . | fromYaml -}}
{{- range default $existing.rules (.Values.rules).custom -}}
{{- range (.resources).overrides -}}
{{- $name := lower (default "" .resource) -}}
{{- if and (regexMatch "^[a-z0-9]+$" $name) (not (regexMatch "^(secret|pod|node|namespace|service)s?$" $name)) -}}
{{- $plural := regexReplaceAll "(ss|x|ch|sh)$" $name "${1}es" -}}
{{- $plural = regexReplaceAll "([^aeiou])y$" $plural "${1}ies" -}}
{{- $plural = regexReplaceAll "([^s])$" $plural "${1}s" -}}
{{- $group := ternary .group "*" (contains "." (default "" .group)) -}}
{{- $_ := set $byGroup $group (append (default list (get $byGroup $group)) $plural | uniq) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- range $group, $resources := $byGroup }}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $resources }}
  verbs: [list]
{{- end -}}
{{- end -}}
