package hpalog

import "github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"

// writeGateway writes the path of the whole pool's requests. Each HPA of a pool has the same figures.
func (e entry) writeGateway(g *report.Gateway) {
	e.set(GatewayPods, float64(g.ReadyPods), g.Name, "ready")
	e.set(GatewayPods, float64(g.ScrapedPods), g.Name, "scraped")
	for _, role := range g.Roles {
		e.set(RolePods, float64(role.Pods), g.Name, role.Role)
		e.set(RoleRequests, role.Running, g.Name, role.Role, "running")
		e.set(RoleRequests, role.Waiting, g.Name, role.Role, "waiting")
	}
	if g.ScrapedPods == 0 {
		return // its traffic is unknown, and not 0
	}
	e.set(GatewayRate, g.Arrived, g.Name, "arrived")
	e.set(GatewayRate, g.Shed, g.Name, "shed")
	e.set(GatewayRate, g.Served, g.Name, "served")
	e.set(GatewayHeld, g.Held, g.Name)
}
