package lab

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// The past runs at the speed of production, with kube-prometheus's scrape interval.
const pastScrapeInterval = 30 * time.Second

var (
	pastServer = servermodel.Large()
	// pastRequest has the mean sizes of a chat request.
	pastRequest = servermodel.Request{Prompt: 1155, Output: 211}
)

// A scrape writes samples that share a time.
type scrape struct {
	out  io.Writer
	time string
}

func (s scrape) sample(name, labels string, value float64) {
	fmt.Fprintf(s.out, "%s{%s} %g %s\n", name, labels, value, s.time)
}

// play sends the service's load to simulated servers, and writes what Prometheus would have scraped.
// The requests are the same in each run. Their clients never give up.
func (s PastService) play(out io.Writer, start time.Time) {
	var servers []*servermodel.Server
	var pods []pastPod
	for i := range s.Pods {
		pods = append(pods, s.newPod(i))
		servers = append(servers, pods[i].server)
	}
	random := rand.New(rand.NewPCG(1, 1))
	work := pastServer.Work(pastRequest)
	var router servermodel.Router
	next := 0.0
	for elapsed := time.Duration(0); elapsed <= PastLength; elapsed += pastScrapeInterval {
		now := elapsed.Seconds()
		router.Use(servers)
		for ; next < now; next += random.ExpFloat64() * work / s.Load(next/3600) {
			prompt := pastRequest.Prompt * (0.5 + random.Float64())
			output := pastRequest.Output * (0.5 + random.Float64())
			router.Send(servermodel.Request{At: next, Prompt: prompt, Output: output})
		}
		page := scrape{out, fmt.Sprint(start.Add(elapsed).Unix())}
		s.writeState(page)
		for _, pod := range pods {
			pod.server.Advance(now)
			pod.writeServer(page)
			pod.writeCard(page)
			pod.writeState(page)
		}
	}
}

func (s PastService) replicaSet() string { return s.Name + "-7d9f8b6c54" }

// writeState writes what kube-state-metrics says of the workload.
func (s PastService) writeState(page scrape) {
	size := float64(s.Pods)
	deployment := fmt.Sprintf(`namespace=%q,deployment=%q`, s.Namespace, s.Name)
	page.sample("kube_deployment_spec_replicas", deployment, size)
	page.sample("kube_deployment_status_replicas", deployment, size)
	page.sample("kube_replicaset_owner", fmt.Sprintf(`namespace=%q,replicaset=%q,owner_kind="Deployment",owner_name=%q`, s.Namespace, s.replicaSet(), s.Name), 1)
}

// pastPod is a server, with the labels that each source gives it.
type pastPod struct {
	server           *servermodel.Server
	pod, card, owner string
}

func (s PastService) newPod(index int) pastPod {
	// A ReplicaSet ends its pods' names with five of these letters.
	const letters = "bcdfghjklmnpqrstvwxz"
	name := s.replicaSet() + "-" + letters[index:index+5]
	return pastPod{
		server: servermodel.New(pastServer, 0),
		pod:    fmt.Sprintf(`namespace=%q,pod=%q`, s.Namespace, name),
		owner:  fmt.Sprintf(`owner_kind="ReplicaSet",owner_name=%q`, s.replicaSet()),
		card: fmt.Sprintf(`gpu="%[1]d",UUID="GPU-%[2]s-%[1]d",modelName="NVIDIA H100 80GB HBM3",Hostname="%[2]s-0",`+
			`namespace="gpu-operator",pod="dcgm-exporter-%[2]s-0",exported_namespace=%[2]q,exported_pod=%[3]q`, index, s.Namespace, name),
	}
}

// writeServer writes what vLLM says. Of its buckets it keeps those of the first token, which halves the past's size.
func (p pastPod) writeServer(page scrape) {
	labels := p.pod + `,engine="0",model_name="simulated"`
	for _, r := range p.server.Scrape() {
		page.sample(r.Name, labels, r.Value)
	}
	for _, r := range p.server.ScrapeBuckets() {
		if strings.Contains(r.Name, "first_token") {
			page.sample(r.Name, labels+`,le="`+r.Bound+`"`, r.Value)
		}
	}
}

// writeCard writes what dcgm-exporter says. One request makes the card read as fully busy.
func (p pastPod) writeCard(page scrape) {
	page.sample("DCGM_FI_DEV_GPU_UTIL", p.card, float64(100*min(1, p.server.Running())))
}

// writeState writes what kube-state-metrics says of the pod.
func (p pastPod) writeState(page scrape) {
	page.sample("kube_pod_owner", p.pod+","+p.owner, 1)
	page.sample("kube_pod_status_phase", p.pod+`,phase="Running"`, 1)
	page.sample("kube_pod_status_ready", p.pod+`,condition="true"`, 1)
}
