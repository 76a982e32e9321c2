package offered

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// likeness is the same for pods that can do the same: one version of the template, on one kind of GPU.
type likeness struct {
	// revision is the ReplicaSet of a Deployment's pod, and the label that other controllers set.
	revision, card string
	// maxBatch is the limit in the pod's arguments. It is 0, and card is empty, if unknown.
	maxBatch int32
}

func likenessOf(view *attribution.View, pod *cluster.Pod) likeness {
	revision := pod.Owner.Reference().Name + "/" + pod.Labels.Get(appsv1.ControllerRevisionHashLabelKey)
	return likeness{revision: revision, card: view.CardOf(pod), maxBatch: pod.MaxBatch}
}

// knowledge is what is known of one workload. It is immutable once it is shared.
type knowledge map[likeness]demand.Knowledge

// earlierThan joins what the workload's other templates have shown, unless they had another kind of GPU or another batch limit.
func (k knowledge) earlierThan(like likeness) demand.Knowledge {
	var others []likeness
	for other := range k {
		mayBeSameCard := other.card == like.card || other.card == "" || like.card == ""
		if other != like && mayBeSameCard && other.maxBatch == like.maxBatch {
			others = append(others, other)
		}
	}
	slices.SortFunc(others, func(a, b likeness) int {
		return cmp.Or(cmp.Compare(k[a].Updated, k[b].Updated), cmp.Compare(a.revision, b.revision), cmp.Compare(a.card, b.card))
	})
	var earlier demand.Knowledge
	for _, other := range others {
		earlier = earlier.With(k[other])
	}
	return earlier
}

// teachers are the pods that are learned from, oldest first.
type teachers struct {
	pods      []*cluster.Pod
	container string
	// areHeldBack is set if requests for them wait in a gateway.
	areHeldBack bool
	// finds receives their tracks.
	finds finds
}

// after returns what is known once the pods' series in a view are learned from.
func (k knowledge) after(view *attribution.View, from teachers) knowledge {
	alike := map[likeness][]*cluster.Pod{}
	for _, pod := range from.pods {
		if like := likenessOf(view, pod); len(alike[like]) < demand.EnoughPods {
			alike[like] = append(alike[like], pod)
		}
	}
	next := knowledge{}
	for like, known := range k {
		if view.Now.Sub(known.Updated) < demand.Memory {
			next[like] = known
		}
	}
	room := borrowScratch()
	defer room.release()
	for like, pods := range alike {
		if lesson := from.lessonOf(view, pods, room); len(lesson.Pods) > 0 {
			lesson.AreHeldBack = from.areHeldBack
			next[like] = next[like].After(lesson, k.earlierThan(like))
		}
	}
	return next
}

// lessonOf leaves out the pods' slow start. If no pod has been warm for as long again, it takes all that they have, as an early lesson.
func (t teachers) lessonOf(view *attribution.View, pods []*cluster.Pod, room *scratch) demand.Lesson {
	var settled, early []demand.History
	for _, pod := range pods {
		s := t.finds.server(view, scopeOf(view, pod, Options{Container: t.container}))
		if s.alignSeries() != "" || s.isStalled(view.Rules) {
			continue
		}
		history := s.history(view.Rules.MaxWindow, room)
		history.Intervals = withoutChangesOfReadiness(history.Intervals, pod)
		if len(history.Intervals) == 0 {
			continue
		}
		early = append(early, history)

		warm := attribution.ServingSince(pod).Add(demand.SlowStart)
		firstWarm := slices.IndexFunc(history.Intervals, func(i demand.Interval) bool { return i.At > warm })
		if firstWarm >= 0 && view.Now.Sub(warm) >= demand.SlowStart {
			history.Intervals = history.Intervals[firstWarm:]
			settled = append(settled, history)
		}
	}
	if settled == nil {
		return demand.Lesson{Pods: early, Window: view.Rules.Window, IsEarly: true}
	}
	return demand.Lesson{Pods: settled, Window: view.Rules.Window}
}

// withoutChangesOfReadiness drops the intervals in which a pod's traffic stopped or came back. A pod that ran
// 10 requests for half the time would look like one that runs 5 just as slowly, as if a batch cost nothing.
func withoutChangesOfReadiness(intervals []demand.Interval, pod *cluster.Pod) []demand.Interval {
	if pod.UnreadySince == 0 {
		return intervals
	}
	return slices.DeleteFunc(intervals, func(i demand.Interval) bool {
		spans := func(change gpu.Time) bool { return i.At.Add(-i.Length) <= change && change <= i.At }
		return spans(pod.UnreadySince) || spans(pod.ReadySince)
	})
}
