package hpa

import (
	"testing"
	"time"
)

func TestRememberKeepsAReset(t *testing.T) {
	changed := time.Unix(100, 0)
	restored := &Autoscaler{Current: 1, Desired: 4, LastChange: changed, HasStatus: true}
	restored.Remember(&Autoscaler{Current: 4, Desired: 4, HasStatus: true})
	later := &Autoscaler{Current: 4, Desired: 4, LastChange: changed, HasStatus: true}
	later.Remember(restored)
	if got := later.LastResize; got == nil || *got != (Resize{Left: 4, Found: 1, Set: 4}) {
		t.Errorf("got %+v", got)
	}

	first := &Autoscaler{Current: 1, Desired: 2, LastChange: changed, HasStatus: true}
	first.Remember(&Autoscaler{})
	if got := first.LastResize; got == nil || got.Left != got.Found {
		t.Errorf("the first sync of an HPA is no reset: got %+v", got)
	}
}
