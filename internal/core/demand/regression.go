package demand

import "math"

// observation is one value of y, with the two things that it may depend on.
type observation struct{ y, x, other float64 }

// plane is a least-squares fit of y to x and the other.
type plane struct {
	mean                observation
	slope, otherSlope   float64
	count, noise        float64
	xx, xOther, otherSq float64
}

// fitPlane fails if there are too few observations to judge its error, or if x is the same in all.
// It leaves out the other if that is constant, or only repeats x.
func fitPlane(all []observation) (p plane, ok bool) {
	if len(all) < fewestEvents {
		return p, false
	}
	p.count = float64(len(all))
	for _, o := range all {
		p.mean.y += o.y / p.count
		p.mean.x += o.x / p.count
		p.mean.other += o.other / p.count
	}
	var xy, otherY float64
	for _, o := range all {
		y, x, other := o.y-p.mean.y, o.x-p.mean.x, o.other-p.mean.other
		p.xx += x * x
		p.xOther += x * other
		p.otherSq += other * other
		xy += x * y
		otherY += other * y
	}
	const rounding = 1e-6
	if p.xx <= rounding*p.mean.x*p.mean.x {
		return p, false
	}
	if p.determinant() <= rounding*p.xx*(p.otherSq+p.mean.other*p.mean.other) {
		p.xOther, p.otherSq, otherY, p.mean.other = 0, 1, 0, 0
	}
	p.slope = (xy*p.otherSq - otherY*p.xOther) / p.determinant()
	p.otherSlope = (otherY*p.xx - xy*p.xOther) / p.determinant()

	for _, o := range all {
		miss := o.y - p.mean.y - p.slope*(o.x-p.mean.x) - p.otherSlope*(o.other-p.mean.other)
		p.noise += miss * miss / (p.count - 3)
	}
	p.noise = max(p.noise, square(leastMiss*p.mean.y))
	return p, true
}

func square(x float64) float64 { return x * x }

func (p plane) determinant() float64 { return p.xx*p.otherSq - p.xOther*p.xOther }

// at returns y where the other is 0, and its standard error.
func (p plane) at(x float64) (y, standardError float64) {
	toX, toOther := x-p.mean.x, -p.mean.other
	distance := (toX*toX*p.otherSq - 2*toX*toOther*p.xOther + toOther*toOther*p.xx) / p.determinant()
	return p.mean.y + p.slope*toX + p.otherSlope*toOther, math.Sqrt(p.noise * (1/p.count + distance))
}
