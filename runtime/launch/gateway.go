package launch

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"larb/internal/problem"
	"larb/netproxy"
	"larb/policy/audit"
)

// addGateway plans the way to the model provider, which needs no other network.
func (r Request) addGateway(n *Network) error {
	if r.Gateway == nil {
		return nil
	}
	n.modelAPI, n.standIns = r.Config.Sandbox.ModelAPI, append(n.standIns, r.Gateway.Env()...)
	port := netproxy.GatewayAddress().Port()
	if slices.Contains(n.HostPorts, port) || slices.ContainsFunc(n.Publish, func(p netproxy.Published) bool { return p.Inside == port }) {
		return problem.With(fmt.Errorf("port %d of the sandbox belongs to the model gateway", port), "forward another port")
	}
	if !n.Off && slices.ContainsFunc(r.secretNames(), func(name string) bool { return r.Gateway.Reveals(os.Getenv(name)) }) {
		return problem.With(errors.New("a --secret holds the provider's key, and calls made with it would not be held to the budget"), "use --secret or --model-api for that key, and not both")
	}
	return nil
}

func (run *Run) gatewayHandler() http.HandlerFunc {
	if run.request.Gateway == nil {
		return nil
	}
	return run.request.Gateway.Handler(func(record audit.Record) error {
		record.Event, record.Sandbox = audit.Model, run.ID
		return run.request.record(record)
	})
}

// spending is nil for a sandbox without a gateway.
func (run *Run) spending() *netproxy.Spending {
	if run.request.Gateway == nil {
		return nil
	}
	return new(run.request.Gateway.Finish())
}
