package strictyaml

import "reflect"

// Schema returns a JSON Schema that refuses the keys that Decode refuses, for tools such as Helm. It leaves the values unchecked.
func Schema[File any]() map[string]any { return schemaOf(reflect.TypeFor[File]()) }

func schemaOf(t reflect.Type) map[string]any {
	t = writtenAs(t)
	switch fields := fieldsOf(t); {
	case t.Kind() == reflect.Slice:
		return ofChildren("items", t.Elem())
	case t.Kind() == reflect.Map:
		return ofChildren("additionalProperties", t.Elem())
	case hasKeys(t):
		properties := map[string]any{}
		for key, field := range fields {
			properties[key] = schemaOf(field)
		}
		return map[string]any{"additionalProperties": false, "properties": properties}
	default:
		return map[string]any{}
	}
}

func ofChildren(keyword string, child reflect.Type) map[string]any {
	schema := schemaOf(child)
	if len(schema) == 0 {
		return schema
	}
	return map[string]any{keyword: schema}
}
