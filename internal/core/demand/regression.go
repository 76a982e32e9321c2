package demand

import "math"

// observation is one value of y, with the two things that it may depend on. For a fit to x alone, leave z at 0.
type observation struct{ y, x, z float64 }

// plane is a linear regression of y on x and z, by least squares.
type plane struct {
	mean           observation
	xSlope, zSlope float64
	// count is that of the observations, and variance that of their distances from the plane.
	count, variance float64
	// xx, xz and zz are the sums of the products of x and z, less their means.
	xx, xz, zz float64
}

// fitPlane fails if there are too few observations to judge its error, or if x is the same in all.
// It leaves out z if that is constant, or only repeats x.
func fitPlane(all []observation) (p plane, ok bool) {
	if len(all) < fewestEvents {
		return p, false
	}
	p.count = float64(len(all))
	for _, o := range all {
		p.mean.y += o.y / p.count
		p.mean.x += o.x / p.count
		p.mean.z += o.z / p.count
	}
	var xy, zy float64
	for _, o := range all {
		y, x, z := o.y-p.mean.y, o.x-p.mean.x, o.z-p.mean.z
		p.xx += x * x
		p.xz += x * z
		p.zz += z * z
		xy += x * y
		zy += z * y
	}
	const rounding = 1e-6
	if p.xx <= rounding*p.mean.x*p.mean.x {
		return p, false
	}
	if p.determinant() <= rounding*p.xx*(p.zz+p.mean.z*p.mean.z) {
		// With these sums z has no slope, and the formulas below are those of a line.
		p.xz, zy, p.mean.z = 0, 0, 0
		p.zz = 1
	}
	p.xSlope = (xy*p.zz - zy*p.xz) / p.determinant()
	p.zSlope = (zy*p.xx - xy*p.xz) / p.determinant()

	const parameters = 3 // the mean and two slopes
	for _, o := range all {
		miss := o.y - p.mean.y - p.xSlope*(o.x-p.mean.x) - p.zSlope*(o.z-p.mean.z)
		p.variance += miss * miss / (p.count - parameters)
	}
	p.variance = max(p.variance, square(leastMiss*p.mean.y))
	return p, true
}

func square(x float64) float64 { return x * x }

func (p plane) determinant() float64 { return p.xx*p.zz - p.xz*p.xz }

// at returns y where z is 0, and its standard error.
func (p plane) at(x float64) (y, standardError float64) {
	toX, toZ := x-p.mean.x, -p.mean.z
	// The error grows with the distance from the observations.
	distance := (toX*toX*p.zz - 2*toX*toZ*p.xz + toZ*toZ*p.xx) / p.determinant()
	y = p.mean.y + p.xSlope*toX + p.zSlope*toZ
	return y, math.Sqrt(p.variance * (1/p.count + distance))
}
