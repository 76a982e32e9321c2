package docs

import "testing"

// A symptom is one section of the list of reasons.
type symptom struct {
	title, intro string
	entries      []entry
}

// An entry takes its cause and next step from the source. It has its own
// only where the program's words depend on the case, or need the finding around them.
type entry struct{ reason, cause, next string }

func symptoms(t *testing.T) []symptom {
	return []symptom{
		{
			title: "The HPA shows `<unknown>`",
			intro: "The HPA has no value, so it holds its size. `kubectl describe hpa` shows the cause too. The next three sections have the reasons that concern a pod, Prometheus or a rule.",
			entries: []entry{
				{reason: "NoValues", next: "Read the other findings. New pods need about a minute after they are Ready."},
				{reason: "HPAStopped", cause: "The HPA's own status says that it cannot scale. The failing metric may be of any type, such as CPU.", next: "Fix what the message names. The status can be 15 seconds old."},
				{reason: "FailingMetric", cause: "One of several metrics fails. The HPA can still scale up, but not down."},
				{reason: "AmbiguousSelector", cause: "Several HPAs select the same pods.", next: "Delete all but one of them."},
				{reason: "ScalingDisabled"},
				{reason: "PausedInKEDA", cause: "The workload's ScaledObject is paused, so its size does not follow the load.", next: "Remove the annotation that the message names."},
				{reason: "KEDAFails", cause: "KEDA has made no HPA for a ScaledObject, or cannot read its triggers.", next: "See that its operator runs, and [trusts kube-apiserver](../plugin.md#keda)."},
				{reason: "UnknownMetric", cause: "The adapter has no metric of that name."},
				{reason: "BadOption", cause: "An option in the metric's selector is wrong.", next: "Use one of the options that the message lists."},
				{reason: "IgnoredOption", cause: "An option in the metric's selector has no effect."},
				{reason: "NoTarget", cause: "The workload that the HPA scales does not exist."},
				{reason: "NothingToRead", cause: "The object that the metric names does not exist, or has no pods.", next: "Correct `describedObject`."},
				{reason: "Loading", cause: "The adapter has just started, or the metric is used for the first time.", next: "Try again in a few seconds."},
				{reason: "ClusterUnknown"},
				{reason: "Abandoned"},
			},
		},
		{
			title:   "A pod or a workload has no value",
			intro:   "\"It\" is that pod or workload.",
			entries: podReasons(t),
		},
		{
			title:   "Prometheus cannot be read",
			intro:   "The adapter's log has the address and the whole error.",
			entries: backendFaults(t),
		},
		{
			title: "A rule gives no value",
			intro: "`explain` shows the query that was sent, and which part of it matched nothing.",
			entries: []entry{
				{reason: "NoRule", cause: "No rule gives that name.", next: "Check the name, or add a rule."},
				{reason: "NoRuleSeries", cause: "A rule could give the name, but its `seriesQuery` finds no such series.", next: "Try that query in Prometheus."},
				{reason: "NoMatch", cause: "The query finds nothing for these objects.", next: "Compare the series' labels with the query."},
				{reason: "WrongResource", cause: "The rule does not tie its series to this kind of object.", next: "Add the label under the rule's `resources`."},
				{reason: "BadRule", cause: "The rule does not make a valid query.", next: "Correct what the message names."},
				{reason: "BadSelector", cause: "The HPA's selector does not make a valid query.", next: "Correct what the message names."},
				{reason: "NotANumber", cause: "The query gives infinity, or NaN for an external metric, as a division by 0 does.", next: "Divide by `clamp_min(..., 1e-9)`."},
				{reason: "SeveralSeries", cause: "The query gives several series for one object."},
				{reason: "SlowQuery", cause: "Prometheus took too long.", next: "Make the query cheaper, for example with a recording rule."},
				{reason: "OwnerInDoubt", cause: "The name is built in, and the HPA may mean a rule of the same name.", next: "[Choose one of the two](../rules.md#a-rule-with-a-built-in-name)."},
				{reason: "NoObjectList", cause: "The adapter cannot list the objects.", next: "Add the right that it names to `rbac.extraResources`."},
				{reason: "ExternalNotRegistered"},
			},
		},
		{
			title: "Scaling down cuts answers",
			entries: []entry{
				{reason: "ShortGracePeriod", cause: "A pod is killed before its long requests end.", next: "[Raise `terminationGracePeriodSeconds`](../scale-llm.md#let-answers-finish)."},
				{reason: "AbortsOnStop", cause: "vLLM drops its requests before the long ones end.", next: "Add `--shutdown-timeout` to its arguments, or raise it."},
			},
		},
		{
			title: "It does not scale up",
			entries: []entry{
				{reason: "UnreachableTarget", cause: "The metric stops at 100, and the HPA ignores 10% over its target.", next: "Lower the target to 90 or less. The usual target is 70."},
				{reason: "MeanWithAverageValue", cause: "The HPA divides a mean by the replicas a second time.", next: "Add `pods: total` to the metric's selector."},
				{reason: "SharedCardInSum", next: "Change `pods: sum` to `pods: total`."},
				{reason: "QueueAlone", cause: "An LLM server's queue is empty until it is overloaded.", next: "Use [`gpu_demand`](../scale-llm.md)."},
				{reason: "RawLatency", cause: "A latency stays flat until the pods are full, so an HPA on it swings.", next: "Use `gpu_demand` with [`ttft` or `tpot`](../capacity.md#a-goal-for-the-first-token)."},
				{reason: "UnreachableLatency", cause: "No number of pods can meet the `tpot` option, so it is ignored."},
				{reason: "UnreachableGoal", cause: "Even an idle pod misses the `ttft` option, so it is ignored.", next: "Raise `ttft`, or use a faster GPU."},
				{reason: "GoalAtLimit", cause: "The `ttft` option may be out of reach even on an idle pod, or needs more pods than a goal may add.", next: "Raise `ttft`."},
				{reason: "GoalNotMeasured", cause: "The pods are no LLM server, or too few of their first tokens have been timed.", next: "Let Prometheus keep the server's series, or remove the option."},
				{reason: "GoalMissed", cause: "Fewer requests met `ttft` than its percentile asks for, or most tokens were slower than `tpot`.", next: "If it lasts once new pods are Ready, lower the HPA's target."},
				{reason: "NoLatencyBuckets", cause: "No histogram shows how many requests meet a goal.", next: "Let Prometheus keep the `_bucket` series of the server's latencies."},
				{reason: "PinnedUtilization", cause: "Utilization stops at 100, so the workload grows in small steps that each wait for new pods. On an LLM server, it also does not fall when the load does.", next: "Use `gpu_demand`."},
				{reason: "NoQueueSignal"},
				{reason: "ScaleUpStabilized", cause: "The HPA waits to be sure.", next: "Wait, or change `spec.behavior`."},
				{reason: "ScaleUpLimit", cause: "The HPA's `behavior` limits how fast it adds pods.", next: "Wait, or change `spec.behavior`."},
				{reason: "AtMaximum", cause: "The load asks for more than `maxReplicas`.", next: "Raise it, if you have the GPUs."},
			},
		},
		{
			title: "The new pods cannot start",
			entries: []entry{
				{reason: "Pending"},
				{reason: "PendingNoFreeGPU"},
				{reason: "PendingSelector"},
				{reason: "PendingToleration"},
				{reason: "QuotaExceeded", cause: "A ResourceQuota refuses new pods."},
			},
		},
		{
			title: "It does not scale down",
			intro: "A pod without a value counts as being at the target, which slows a scale-down. So first look for pods that have a reason in place of a value.",
			entries: []entry{
				{reason: "ScaleDownStabilized", cause: "The HPA waits to be sure.", next: "Wait. The default is five minutes."},
				{reason: "ScaleDownLimit", cause: "The HPA's `behavior` limits how fast it removes pods.", next: "Wait, or change `spec.behavior`."},
				{reason: "OtherMetric", cause: "The HPA also has a metric from another adapter, and follows the highest."},
				{reason: "PreallocatedMemory"},
				{reason: "RatioTarget", cause: "The target is 1 or less, but the metric runs to 100."},
				{reason: "SumWithValue", cause: "A sum does not fall when pods are added.", next: "Use a target of type `AverageValue`."},
				{reason: "NoTokenSeries", cause: "Without the server's token series, `gpu_demand` reads too high."},
				{reason: "CapacityTooLow", cause: "The `capacity` option is below a batch that a pod has run, so `gpu_demand` reads high."},
				{reason: "TightLatency", cause: "The `tpot` option allows only tiny batches."},
				{reason: "FrozenExporter", cause: "The exporter seems to repeat old values."},
			},
		},
		{
			title: "It does not sleep, or does not wake",
			intro: "A sleeping workload is healthy, and has the reason `Asleep`. While its first pod starts, the reason is `Waking`. Also look for `GatewayNotScraped` and `ScalingDisabled`.",
			entries: []entry{
				{reason: "CannotWake"},
				{reason: "NeverSleeps", cause: "The gateway counts no request while there are no pods, so the workload keeps one."},
				{reason: "OtherModels", cause: "Requests came for model names that the workload's arguments do not give. They neither grow nor wake it."},
				{reason: "GatewayGivesUp", cause: "The gateway fails a request before the first pod is Ready.", next: "Turn on the endpoint picker's flow control, and raise its `defaultRequestTTL`. With a gateway that holds nothing, let the clients retry."},
				{reason: "StartTimeUnknown", cause: "No Ready pod shows how long a start takes, so the gateway's wait was not compared with it."},
				{reason: "ZeroByHand"},
				{reason: "NotWoken", cause: "A request has come, and the workload has no pod yet."},
			},
		},
		{
			title: "The forecast is 0",
			intro: "The reason can also be `MixedClusters` if another cluster records a workload of the same name.",
			entries: []entry{
				{reason: "ShortHistory", cause: "Less than three days are recorded.", next: "Wait, and check that Prometheus [scrapes the adapter](../install.md#let-prometheus-scrape-the-adapter)."},
				{reason: "NoPattern", cause: "No pattern passed [the test](../forecast.md#how-it-works).", next: "Do nothing, since the live metric still scales the workload."},
				{reason: "NoLoadMetric", cause: "The HPA has neither `gpu_demand` nor `gpu_utilization`.", next: "Add one of them."},
			},
		},
		{
			title: "The installation is wrong",
			entries: []entry{
				{reason: "NoAdapter", cause: "The adapter does not answer.", next: "Run `kubectl gpu doctor`, and check the adapter's pods."},
				{reason: "APIServiceUnavailable", cause: "An adapter cannot be reached by kube-apiserver. Namespaces also stay `Terminating`.", next: "Follow [the runbook](../runbook.md#custommetricsapiunavailable)."},
				{reason: "HPAWithoutAdapter", cause: "An HPA asks for a metric, and no adapter is there to serve it."},
				{reason: "AdapterPodFails", cause: "A pod of the adapter does not start. An older pod may still answer.", next: "Fix what the message names, or roll back. [Check the values](../install.md#change-the-values) first."},
				{reason: "RolloutStuck", cause: "The adapter's Deployment makes no progress."},
				{reason: "FileRefused", cause: "A changed config or rules file does not load, so the adapter runs on the last good one."},
				{reason: "NotInstalled", cause: "No adapter serves custom metrics yet."},
				{reason: "HPAUsesOurNames", cause: "The adapter is not installed yet, and an HPA already names one of its metrics.", next: "Check that HPA's target against [our units](metrics.md), and then install."},
				{reason: "RuleReplacesBuiltin", cause: "HPAs get a built-in name from a rule."},
				{reason: "LeftMetric", cause: "HPAs get a built-in name from the other adapter."},
				{reason: "OtherAdapter", cause: "Another adapter holds the API.", next: "Read [Move from prometheus-adapter](../migration.md)."},
				{reason: "SharedNames", cause: "The other adapter serves some of the same names, perhaps on another scale."},
				{reason: "TLSNotVerified", cause: "The APIService does not check the adapter's certificate."},
				{reason: "SlowScrape", cause: "Prometheus scrapes too rarely for the window or the age limit.", next: "Scrape more often, or raise the value that the finding names."},
				{reason: "LabelsDropped", cause: "A scrape job removes the labels that name the pod."},
				{reason: "NoGPUNodes"},
				{reason: "NotChecked", cause: "One check could not run, usually because you lack a right.", next: "Run the command as a cluster administrator."},
			},
		},
		{
			title: "`explain --since` or `usage` has a finding",
			entries: []entry{
				{reason: "AdapterNotScraped", cause: "Prometheus does not scrape the adapter, so nothing is recorded.", next: "Add [the scrape](../install.md#let-prometheus-scrape-the-adapter)."},
				{reason: "NoRecord", cause: "There is no record of this HPA in that time.", next: "Check the name and the namespace. Only an HPA on our metrics is recorded."},
				{reason: "NotRecorded", cause: "For a part of the time, the HPA did not exist or the adapter was not scraped.", next: "If the HPA existed, check the scrape."},
				{reason: "NoValue", cause: "The HPA had no value for a part of the time.", next: "Look up the reasons that the finding names."},
				{reason: "FailedGetScale", cause: "The HPA could not read the size of its workload.", next: "Check that its `scaleTargetRef` names a workload that exists."},
				{reason: "SizeReset", cause: "Something else set the size, and the HPA turned that back.", next: "[Stop setting `spec.replicas`](../plugin.md#when-something-else-sets-the-size)."},
				{reason: "Restored", cause: "The size changed and the HPA restored it, between two scrapes.", next: "See whether [something else sets the size](../plugin.md#when-something-else-sets-the-size)."},
				{reason: "FromKubeStateMetrics", cause: "The adapter has no record of the earliest time, so it has sizes and no causes.", next: "Nothing needs to be done."},
				{reason: "Gap", cause: "Prometheus has no GPU data for a part of the time.", next: "Choose a shorter `--since`, or raise Prometheus's retention."},
				{reason: "FewLooks"},
				{reason: "RightSize", cause: "An LLM server ran more pods than its load needed.", next: "Run the `replay` command that the note gives."},
				{reason: "TooFewPods", cause: "An LLM server ran fewer pods than its load needed.", next: "Run the `replay` command that the warning gives."},
				{reason: "AboveTarget", cause: "An LLM server ran above the usual target, but was never seen to be full.", next: "If it needs room for peaks, run the `replay` command that the note gives."},
				{reason: "LoadNotRead", cause: "An LLM server's load could not be read, so its hours come from utilization.", next: "Fix the cause that the warning gives, or use `--prometheus-url`."},
				{reason: "NoPrice", cause: "A GPU model has no price, so the costs leave it out.", next: "Add it to `--price`, or add a bare number for all other models."},
				{reason: "NoLabel", cause: "No pod or namespace is known to have the label of `--by`.", next: "Check the key. For pods that are gone, add it to `--metric-labels-allowlist` of kube-state-metrics."},
				{reason: "StalePod", cause: "The exporter still names a pod that was deleted.", next: "If that lasts, restart the exporter."},
				{reason: "Free", cause: "Some GPU-hours had no pod.", next: "Use `-o yaml` to see everything."},
				{reason: "More", cause: "A list was cut short.", next: "Use `-o yaml` to see everything."},
				{reason: "SmallerMinimum", cause: "A workload may need fewer pods than its minimum.", next: "Try the smaller size that the note gives."},
				{reason: "FitsSlice", cause: "A workload may need only a MIG slice.", next: "Try the slice that the note gives."},
				{reason: "IdlePod", cause: "A pod holds a GPU and does not use it.", next: "Ask its owner whether it can go."},
			},
		},
		{
			title: "`migrate` warns",
			entries: []entry{
				{reason: "Credentials", cause: "The other adapter has credentials for Prometheus, which the values leave out.", next: "Add [the same](../configuration.md#credentials) to the values."},
				{reason: "ServesResourceMetrics"},
				{reason: "NoURL"},
				{reason: "ExternalTaken", cause: "Another adapter serves external metrics, and two cannot share that API."},
				{reason: "DefaultRules", cause: "The other chart has default rules, which serve every series. The values keep them only for the names that HPAs use.", next: "Run the command against the cluster, without `-n`. Add a rule for any other name that you need."},
				{reason: "FlagsDropped", cause: "The values leave out some flags of the other adapter."},
				{reason: "FlagsUnknown"},
				{reason: "NotCompared"},
				{reason: "OneNamespace"},
				{reason: "ValuesDiffer", cause: "The two adapters gave different values."},
			},
		},
	}
}
