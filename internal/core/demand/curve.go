package demand

// Curve says how a batch slows the requests in it: with n running, a token takes Base x (1 + Crowding x n).
//
// Base belongs to the model and the GPU, so it is learned from a long time. Crowding changes
// with the length of the prompts, so it comes from Base and the latest window alone.
type Curve struct {
	// Base is in seconds. It is 0 if the server has never been seen to time its tokens.
	Base     float64
	Crowding float64
	// Confidence, from 0 to 1, is how much of the curve is measured. The rest is a cautious guess.
	Confidence float64
}

func (c Curve) hasBase() bool { return c.Base != 0 }

// TokenTime is the seconds that a token takes in a batch of that size.
func (c Curve) TokenTime(batch float64) float64 { return c.Base * (1 + c.Crowding*batch) }

// batchWithTokenTime is the inverse of TokenTime.
func (c Curve) batchWithTokenTime(seconds float64) float64 { return (seconds/c.Base - 1) / c.Crowding }

// baseShare is the part of a token's time that is Base, if so many requests generate on average.
// A request finds that many others in the pod, and is one more itself.
func (c Curve) baseShare(generating float64) float64 { return 1 / (1 + c.Crowding*(generating+1)) }

// speed is the throughput of a batch, in tokens per Base.
func (c Curve) speed(batch float64) float64 { return batch / (1 + c.Crowding*batch) }

// batchWithSpeed is the inverse of speed. It is infinite for a speed that no batch reaches.
func (c Curve) batchWithSpeed(speed float64) float64 { return speed / max(0, 1-c.Crowding*speed) }

// generatingAt is how many requests generate on average at so many tokens a second. It is infinite for a rate that no batch reaches.
func (c Curve) generatingAt(tokens float64) float64 {
	return c.batchWithSpeed(tokens*c.Base) * (1 + c.Crowding) // each request is one more itself, as in baseShare
}

// withCrowding returns the curve that has this crowding, and passes through what a pod did in one interval.
func withCrowding(crowding float64, i Interval) Curve {
	c := Curve{Crowding: crowding}
	c.Base = i.tokenTime() * c.baseShare(i.Generating)
	return c
}

// withBase returns the curve that has this base, and passes through what a pod did in one interval.
func withBase(base float64, i Interval) Curve {
	return Curve{Base: base, Crowding: max(0, i.tokenTime()/base-1) / (i.Generating + 1)}
}

// isTimed reports whether the interval has enough tokens to say how long one takes.
func (i Interval) isTimed() bool {
	return i.Generating > 0 && i.Tokens*i.Length.Seconds() >= fewestEvents
}

func (i Interval) tokenTime() float64 { return i.Generating / i.Tokens }
