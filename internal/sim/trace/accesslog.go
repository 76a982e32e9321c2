package trace

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// durationUnits are by key. Envoy's duration is in milliseconds, and nginx's request_time in seconds.
var durationUnits = map[string]time.Duration{
	"duration": time.Millisecond, "durationms": time.Millisecond, "latencyms": time.Millisecond,
	"durationseconds": time.Second, "durations": time.Second, "requesttime": time.Second,
}

// The names that Envoy AI Gateway's access logs give to tokens.
var (
	gatewayPromptKeys    = []string{"genaiusageinputtokens", "genaiusageprompttokens", "genaitokensinput", "llminputtoken", "llminputtokens"}
	gatewayGeneratedKeys = []string{"genaiusageoutputtokens", "genaiusagecompletiontokens", "genaitokensoutput", "llmoutputtoken", "llmoutputtokens"}
)

// searchedRequests is how far tokens are looked for. A failed request may be logged without them.
const searchedRequests = 100

// logKeys are the fields of an access log that can be read. One that it lacks is empty.
type logKeys struct {
	line              int
	at, duration      string
	prompt, generated string
	// These are a gateway's tokens, or those that the first request lacks.
	optionalPrompt, optionalGenerated string
}

func (o object) find(names []string) string {
	keys := slices.Sorted(maps.Keys(o.fields))
	for _, name := range names {
		if i := slices.IndexFunc(keys, func(key string) bool { return normalHeading(key) == name }); i >= 0 {
			return keys[i]
		}
	}
	return ""
}

func findKeys(file text) (keys logKeys, err error) {
	seen := 0
	err = eachObject(file, func(o object) error {
		if seen == 0 {
			keys.line = o.line
			keys.at = o.find(append([]string{"starttime"}, headings[timeRole]...))
			keys.duration = o.find(slices.Sorted(maps.Keys(durationUnits)))
			keys.prompt, keys.generated = o.find(headings[promptRole]), o.find(headings[generatedRole])
		}
		seen++
		keys.optionalPrompt = o.find(slices.Concat(gatewayPromptKeys, headings[promptRole]))
		keys.optionalGenerated = o.find(slices.Concat(gatewayGeneratedKeys, headings[generatedRole]))
		if seen == searchedRequests || keys.hasOptionalTokens() {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return keys, nil
	}
	return keys, err
}

func (k logKeys) hasOptionalTokens() bool { return k.optionalPrompt != "" && k.optionalGenerated != "" }

// readAccessLog prefers tokens to durations, which count the time in a queue as work.
func readAccessLog(file text) (*Trace, error) {
	keys, err := findKeys(file)
	switch {
	case err != nil:
		return nil, err
	case keys.at == "": // no kind of log can do without the time
	case keys.prompt != "" && keys.generated != "":
		return logTable(file, [roles]string{timeRole: keys.at, promptRole: keys.prompt, generatedRole: keys.generated}).trace()
	case keys.hasOptionalTokens():
		return readOptionalTokens(file, keys)
	case keys.duration != "":
		return readDurations(file, keys)
	}
	return nil, fmt.Errorf("line %d: a request needs start_time, and either duration in milliseconds, or prompt_tokens and completion_tokens", keys.line)
}

// readOptionalTokens turns to the durations if the tokens are of no use. A gateway logs their fields even where it does not count them.
func readOptionalTokens(file text, keys logKeys) (*Trace, error) {
	trace, tokensErr := logTable(file, [roles]string{timeRole: keys.at, promptRole: keys.optionalPrompt, generatedRole: keys.optionalGenerated}).trace()
	if tokensErr == nil || keys.duration == "" {
		return trace, tokensErr
	}
	trace, err := readDurations(file, keys)
	if err != nil {
		return nil, err
	}
	trace.Warnings = append(trace.Warnings, fmt.Sprintf("the durations are read, because the tokens cannot be: %v", tokensErr))
	return trace, nil
}

// logTable has a row for each request, with the field that keys gives for each role.
func logTable(file text, keys [roles]string) *table {
	t := &table{separator: ',', firstLine: 1}
	for r := range roles {
		if keys[r] != "" {
			t.columns = append(t.columns, r)
		}
	}
	t.rows = func(visit func(*row) error) error {
		var current row
		isMissing := func(r role) bool { return slices.Contains(noReading, current.cells[r]) }
		err := eachObject(file, func(o object) error {
			current.line = o.line
			for _, r := range t.columns {
				current.cells[r] = textOf(o.fields[keys[r]])
			}
			if t.has(promptRole) && isMissing(promptRole) && isMissing(generatedRole) {
				t.warnings.addAt(o.line, "the request has no tokens, as when it failed or was refused, and is left out")
				return nil
			}
			if i := slices.IndexFunc(t.columns, isMissing); i >= 0 {
				return fmt.Errorf("line %d: %q has no value, and missing is not zero: fill it in, or remove the line", o.line, keys[t.columns[i]])
			}
			return visit(&current)
		})
		if err == nil && t.count == 0 {
			return errors.New("no request has tokens")
		}
		return err
	}
	return t
}
