package aggregator

// Terms are the parts of gpu_demand.
type Terms struct {
	FromRequests, Queue   bool
	Busy, Growth, Backlog float64
}

func demand(q Query, find tracksOf) Reading { return plain(q, q.Metric.Signals[0], find) }
