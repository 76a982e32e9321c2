package demand

// fewestFinished is how many requests must have ended before their length is told. It is low, because long requests end seldom.
const fewestFinished = 3

// RequestSeconds is the mean time that a request spends in the pod. By Little's law, that is the number
// of requests inside over the rate at which they finish. It is 0 if too few have finished to tell.
func (h History) RequestSeconds() float64 {
	if len(h.Intervals) == 0 {
		return 0
	}
	all := joined(h.Intervals)
	if !(all.Requests*all.Length.Seconds() >= fewestFinished) {
		return 0
	}
	return (all.Starting + h.generatingIn(all)) / all.Requests
}
