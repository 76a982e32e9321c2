package explain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
)

// lastEvent returns an object's newest event with a reason. It is nil if none can be read.
func (a *analysis) lastEvent(object types.UID, reason string) *corev1.Event {
	selector := fields.Set{"involvedObject.uid": string(object), "reason": reason}
	events, err := a.client.CoreV1().Events(a.Namespace).List(a.ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil || len(events.Items) == 0 {
		return nil
	}
	last := slices.MaxFunc(events.Items, func(x, y corev1.Event) int { return lastSeen(x).Compare(lastSeen(y)) })
	return &last
}

// lastSeen knows both forms of an event. The HPA controller writes the older one, and KEDA the newer.
func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case event.LastTimestamp.IsZero():
		return event.EventTime.Time
	default:
		return event.LastTimestamp.Time
	}
}
