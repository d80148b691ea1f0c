package launch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/netproxy"
	"larb/netproxy/presets"
	"larb/policy/audit"
	"larb/policy/grants"
	"larb/policy/hosts"
	"larb/runtime/sandbox"
	"larb/runtime/workspace"
	"larb/seccomp"
)

// Network is a sandbox's way out, as it is planned.
type Network struct {
	netproxy.Options
	presets.Expansion
	allowed, secrets []string // as the user wrote them
	modelAPI         string
	// standIns are the variables that --env cannot undo.
	standIns []string
	withhold func(env []string) []string
}

// Network gathers the hosts that settings, rules and grants allow and deny.
func (r Request) Network() (n Network, err error) {
	settings := r.Config.Network
	user := presets.User{Own: r.Own, Untrusted: r.UntrustedDirs()}
	n.Outside, n.Off = netproxy.System(settings.Proxy, settings.NoProxy), true
	if n.Forbidden = settings.Mode == "none"; !n.Forbidden {
		stored, err := grants.Store{Dir: r.Own.State}.List(r.Project)
		if err != nil {
			return n, err
		}
		rules := slices.Clone(r.Config.Permissions.Allow)
		for _, grant := range stored {
			if !grant.Exact {
				rules = append(rules, grant.Rule)
			}
		}
		if r.NoStandingHosts {
			rules = nil
		}
		n.allowed = slices.Concat(settings.Allow, netRules(rules))
		n.Off = len(n.allowed)+len(settings.Secrets) == 0 && !settings.Ask && settings.Mode == ""
	}
	if n.Expansion, err = user.Expand(n.allowed); err != nil {
		return n, err
	}
	denied, err := user.Expand(slices.Concat(settings.Deny, netRules(r.Config.Permissions.Deny)))
	if err != nil {
		return n, err
	}
	n.Allow, n.Deny = n.Rules, denied.Rules
	if !n.Off {
		if err := r.addSecrets(&n); err != nil {
			return n, err
		}
		n.addAuthorities(r.Config.Sandbox.Image == "system")
	}
	if settings.Ask && r.AskHost != nil {
		n.Ask = r.ask
	}
	for _, s := range settings.Private {
		prefix, parseErr := netip.ParsePrefix(s)
		n.Private, err = append(n.Private, prefix), errors.Join(err, parseErr)
	}
	for _, s := range settings.Publish {
		published, parseErr := netproxy.ParsePublished(s)
		if err = errors.Join(err, parseErr); !slices.Contains(n.Publish, published) {
			n.Publish = append(n.Publish, published)
		}
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(settings.HostPorts))) {
		n.HostPorts = append(n.HostPorts, uint16(port))
	}
	if err == nil {
		err = r.addGateway(&n)
	}
	n.withhold = r.withholder(n.standIns)
	return n, err
}

// UntrustedDirs are those that this sandbox, an earlier one or an MCP server can write.
func (r Request) UntrustedDirs() []string {
	dirs := append(r.workspace().Untrusted(), r.Untrusted...)
	for _, server := range r.Config.MCP {
		for _, path := range server.Write {
			dirs = append(dirs, paths.Real(r.Own.Expand(path, r.Project.Path)))
		}
	}
	return dirs
}

// netRules returns what is inside each net(...).
func netRules(rules []string) (patterns []string) {
	for _, rule := range rules {
		if pattern, ok := strings.CutPrefix(rule, "net("); ok {
			patterns = append(patterns, strings.TrimSpace(strings.TrimSuffix(pattern, ")")))
		}
	}
	return patterns
}

func (r Request) ask(ctx context.Context, t hosts.Target) netproxy.Answer {
	answer := r.AskHost(ctx, t)
	if answer != netproxy.Always {
		return answer
	}
	rule := "net(" + t.Rule().String() + ")"
	err := r.record(audit.Record{Event: audit.Gate, Target: t.String(), Verdict: "allow", Reason: "the user granted it", Grants: []string{rule}})
	if err == nil {
		err = grants.Store{Dir: r.Own.State}.Add(r.Project, rule)
	}
	if err != nil && r.Say != nil {
		r.Say("allowed " + t.String() + " for this run only: " + err.Error())
	}
	return answer
}

func (n Network) forwards() bool { return len(n.Publish)+len(n.HostPorts) > 0 || n.modelAPI != "" }

// shape adds the network's files and variables to what the sandbox sees. The user's own variables win.
func (n Network) shape(wanted *workspace.Request) error {
	if wanted.Seccomp == string(seccomp.Strict) && (!n.Off || n.forwards()) {
		return problem.With(errors.New("the strict seccomp filter refuses IP sockets, so it cannot go with an allow-list, forwarded ports or --model-api"),
			"use --seccomp default, or --network none")
	}
	wanted.Env, wanted.Files = slices.Concat(n.Env, n.withhold(wanted.Env), n.standIns), n.Files
	return nil
}

func (n Network) grants() (list []string) {
	for _, rule := range n.allowed {
		list = append(list, "allow "+rule)
	}
	for _, item := range n.secrets {
		list = append(list, "secret "+item)
	}
	if n.modelAPI != "" {
		list = append(list, "model-api "+n.modelAPI)
	}
	for _, prefix := range n.Private {
		if !n.Off {
			list = append(list, "allow-private "+prefix.String())
		}
	}
	for _, p := range n.Publish {
		list = append(list, fmt.Sprintf("publish %d:%d", p.Host, p.Inside))
	}
	for _, port := range n.HostPorts {
		list = append(list, fmt.Sprint("host-port ", port))
	}
	return list
}

// RecordFlow returns the function that writes a sandbox's flows to the audit log.
func (r Request) RecordFlow(id string) func(netproxy.Flow) error {
	return func(f netproxy.Flow) error {
		return r.record(audit.Record{Event: audit.Net, Sandbox: id, Target: f.Target, Verdict: string(f.Verdict), Reason: f.Reason,
			Count: f.Count, BytesIn: f.BytesIn, BytesOut: f.BytesOut})
	}
}

func (run *Run) openNetwork(ctx context.Context, n Network) (err error) {
	n.Record, n.Redirect = run.request.RecordFlow(run.ID), run.Network.Redirect
	n.RecordSecret, n.Gateway = run.request.recordSecret(run.ID), run.gatewayHandler()
	n.Shared = run.Isolation.Level != sandbox.Container || run.Workspace.Plan.Seccomp == seccomp.Strict
	run.networkOff = n.Off
	if run.Egress, err = netproxy.Open(ctx, run.Sandbox, n.Options); err != nil {
		return err
	}
	// These come last: the host's proxy variables, passed with --env, lead nowhere in here.
	for _, variable := range run.Egress.Env {
		name, _, _ := strings.Cut(variable, "=")
		run.Env = append(slices.DeleteFunc(run.Env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), variable)
	}
	return nil
}
