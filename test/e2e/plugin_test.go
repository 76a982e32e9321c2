//go:build e2e

package e2e

func (c cluster) doctorSays(...string) {}
