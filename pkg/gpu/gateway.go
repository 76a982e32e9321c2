package gpu

// The signals of a gateway in front of a workload. Each is read from the gateway's own pods.
const (
	// GatewayWitness is a gauge that a gateway always has. While it is fresh, a missing series means that nothing has happened.
	GatewayWitness Signal = "gateway_witness"
	// GatewayArrived counts requests as they come, GatewayDispatched as they go to a pod, and GatewayShed as they are refused or time out.
	GatewayArrived    Signal = "gateway_arrived"
	GatewayDispatched Signal = "gateway_dispatched"
	GatewayShed       Signal = "gateway_shed"
	// GatewayHeld are the requests that wait in the gateway. GatewayInFlight also has those in the pods.
	GatewayHeld     Signal = "gateway_held"
	GatewayInFlight Signal = "gateway_in_flight"
	// GatewayReadable and GatewayUnreadable count the endpoints whose load the gateway can and cannot read.
	GatewayReadable   Signal = "gateway_readable"
	GatewayUnreadable Signal = "gateway_unreadable"
	// GatewayMaxBatch is the batch limit that the workers have told the gateway.
	GatewayMaxBatch Signal = "gateway_max_batch"
	// GatewayFirstToken is a histogram, in seconds.
	GatewayFirstToken Signal = "gateway_time_to_first_token"
)

var ofGateways = map[Signal]Traits{
	GatewayWitness:    {Scope: PerPod, Valid: Range{Min: -MaxValue, Max: MaxValue}},
	GatewayArrived:    {Scope: PerPod, Valid: requests, Counter: true},
	GatewayDispatched: {Scope: PerPod, Valid: requests, Counter: true},
	GatewayShed:       {Scope: PerPod, Valid: requests, Counter: true},
	GatewayHeld:       {Scope: PerPod, Valid: requests},
	GatewayInFlight:   {Scope: PerPod, Valid: requests},
	GatewayReadable:   {Scope: PerPod, Valid: requests},
	GatewayUnreadable: {Scope: PerPod, Valid: requests},
	GatewayMaxBatch:   {Scope: PerPod, Valid: requests},
	GatewayFirstToken: {Scope: PerPod, Valid: seconds, Counter: true, Histogram: true},
}
