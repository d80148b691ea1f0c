package launch

import (
	"context"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strings"

	"larb/internal/problem"
	"larb/netproxy"
	"larb/policy/audit"
	"larb/policy/hosts"
	"larb/policy/permission"
	"larb/policy/secret"
	"larb/runtime/sandbox"
)

// addSecrets allows each NAME@HOST's host, and plans the swap.
func (r Request) addSecrets(n *Network) (err error) {
	var secrets []netproxy.Secret
	for _, item := range r.Config.Network.Secrets {
		name, host, _ := strings.Cut(item, "@")
		target, err := hosts.ParseTarget(host, 443)
		if err != nil {
			return fmt.Errorf("the secret %s needs one host, and %s %w", name, host, err)
		}
		if err := r.admitSecret(name, target); err != nil {
			return err
		}
		value, set := secret.Process().Get(name)
		if !set {
			return problem.With(fmt.Errorf("--secret %s: %s is not set", item, name), "export it before you run larb")
		}
		secrets = append(secrets, netproxy.Secret{Name: name, Target: target, Value: value})
		n.Allow, n.secrets = append(n.Allow, target.Rule()), append(n.secrets, item)
	}
	if len(secrets) > 0 {
		n.Injector, err = netproxy.NewInjector(secrets)
		n.standIns = n.Injector.Env
	}
	return err
}

func (r Request) secretNames() (names []string) {
	for _, item := range r.Config.Network.Secrets {
		name, _, _ := strings.Cut(item, "@")
		names = append(names, name)
	}
	return names
}

// withholder returns the filter that keeps --env from carrying in a secret or the
// gateway's key, under any name, and also when the network is off.
func (r Request) withholder(standIns []string) func([]string) []string {
	const shortest = 8 // a shorter value turns up by chance
	withheld := func(entry string) bool {
		name, value, given := strings.Cut(entry, "=")
		if !given {
			value = os.Getenv(name)
		}
		holds := r.Gateway != nil && r.Gateway.Reveals(value) || slices.ContainsFunc(r.secretNames(), func(s string) bool {
			kept, _ := secret.Process().Get(s)
			return s == name || len(kept.Expose()) >= shortest && strings.Contains(value, kept.Expose())
		})
		if holds && r.Say != nil && !slices.ContainsFunc(standIns, func(s string) bool { return strings.HasPrefix(s, name+"=") }) {
			r.Say("left out the variable " + name + ", which holds a secret that stays outside the sandbox")
		}
		return holds
	}
	return func(env []string) []string { return slices.DeleteFunc(slices.Clone(env), withheld) }
}

// admitSecret holds whoever asked to the deny rules.
func (r Request) admitSecret(name string, t hosts.Target) error {
	deny, err := r.denyRules()
	if err != nil {
		return err
	}
	gate := permission.Gate{Trust: r.Trust, Project: r.Project, Rules: permission.Rules{Deny: deny}}
	verdict := gate.Decide(context.Background(), permission.Request{Capability: permission.Secret, Subject: name})
	if verdict.Effect == permission.Deny {
		return problem.With(fmt.Errorf("%w: %s for %s: %s", ErrRefused, name, t, verdict.Reason), "see where the rule is written with: larb config show")
	}
	return nil
}

func (r Request) recordSecret(id string) func(string, hosts.Target) error {
	return func(name string, t hosts.Target) error {
		return r.record(audit.Record{Event: audit.Gate, Sandbox: id, Target: "secret(" + name + ")", Verdict: "allow", Reason: "sent to " + t.String()})
	}
}

// bundleVariables are how clients are told of further certificate authorities.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
}

const systemBundle = "/etc/ssl/certs/ca-certificates.crt"

// addAuthorities makes the sandbox trust the authorities that the user's variables
// name, as behind a company's TLS inspection, and the one for its secrets.
func (n *Network) addAuthorities(systemImage bool) {
	var files, variables []string
	for _, name := range bundleVariables {
		if file := os.Getenv(name); file != "" {
			files, variables = append(files, file), append(variables, name)
		}
	}
	path := systemBundle
	if n.Injector != nil || !systemImage && len(files) > 0 || slices.ContainsFunc(files, func(f string) bool { return f != systemBundle }) {
		path, variables = sandbox.OwnDir+"/certificates.pem", bundleVariables
		files = append(files, systemBundle, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem")
		if n.Files[path] = readCertificates(files); n.Injector != nil {
			n.Files[path] = append(n.Files[path], n.Injector.Authority...)
		}
	}
	for _, name := range variables {
		n.Env = append(n.Env, name+"="+path)
	}
}

// readCertificates leaves out repeats, and any key that a file also holds.
func readCertificates(files []string) (bundle []byte) {
	seen := map[string]bool{}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		rest, _ := os.ReadFile(file) // the host's clients could not read it either
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, pem.EncodeToMemory(block)...)
			}
		}
	}
	return bundle
}
