package hpa

import "testing"

func TestALatencyRuleIsKnownByItsQuery(t *testing.T) {
	for query, want := range map[string]string{
		`histogram_quantile(0.95, rate(vllm:time_to_first_token_seconds_bucket[1m]))`:                       "ttft",
		`rate(vllm:inter_token_latency_seconds_sum[1m]) / rate(vllm:inter_token_latency_seconds_count[1m])`: "tpot",
		`rate(vllm:time_to_first_token_seconds_count[1m])`:                                                  "",
		`rate(vllm:time_to_first_token_seconds_bucket{le="1"}[1m])`:                                         "",
		`queue_depth{pod="ttft-0"}`: "",
	} {
		if got, _ := GoalOptionForRule("", query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}
