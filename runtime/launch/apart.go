package launch

import (
	"larb/policy/config"
	"larb/runtime/workspace"
)

// Apart returns the request for someone else's program in the same project. It has
// every restriction of r, and none of r's paths, variables, hosts, secrets or ports.
// It runs on the system image, since a repository may have chosen r's.
func (r Request) Apart(actor string, confine workspace.Confinement) Request {
	s, n := r.Config.Sandbox, r.Config.Network
	if s.Seccomp == "debug" {
		s.Seccomp = "default"
	}
	if n.Mode != "none" {
		n.Mode = ""
	}
	return Request{
		Own: r.Own, Project: r.Project, Trust: r.Trust, AcceptedLosses: r.AcceptedLosses, DecidedNow: r.DecidedNow,
		Dir: r.Project.Path, Confine: &confine, Untrusted: r.UntrustedDirs(), Actor: actor, Say: r.Say, NoStandingHosts: true,
		Config: config.Config{
			Sandbox: config.Sandbox{
				Image: "system", Backend: s.Backend, Runtime: s.Runtime, Seccomp: s.Seccomp, Hide: s.Hide, RequireIsolation: true,
				Draft: s.Draft && len(confine.Write) > 0, Timeout: s.Timeout, Memory: s.Memory, Pids: s.Pids, CPUs: s.CPUs,
			},
			Network:     config.Network{Mode: n.Mode, Deny: n.Deny, Private: n.Private, Proxy: n.Proxy, NoProxy: n.NoProxy},
			Permissions: config.Permissions{Deny: r.Config.Permissions.Deny},
		},
	}
}
