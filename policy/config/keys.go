package config

import (
	"fmt"
	"syscall"
)

// defaultMemory is three quarters of the machine's, which stops a runaway command
// before the kernel must choose among the user's programs.
func defaultMemory() string {
	var machine syscall.Sysinfo_t
	_ = syscall.Sysinfo(&machine) // it fails only for a bad pointer
	const step = 256              // MiB, for a round figure
	return fmt.Sprint(max(machine.Totalram*uint64(machine.Unit)/4*3>>20/step, 1)*step, "MiB")
}

// kind is what a repository may do with a key.
type kind int

const (
	never    kind = iota // ignored, with a warning
	tightens             // its items are added at once
	lowers               // taken at once if below the value in force
	proposes             // taken once the user accepts
)

// key describes one leaf of Config.
type key struct {
	name     string // "*" stands for a name of the file's choosing, or a place in a list of tables
	repo     kind
	check    func(string) error // of the value, or of each item; nil accepts all that its type does
	preset   string             // the default
	required bool               // in each table that "*" stands for
	env      bool               // items are NAME=VALUE, and VALUE is not to be shown
	argv     bool               // the items are the words of one command
	glob     bool               // items are globs, stored clean so that "./a/" matches "a"
}

// keys is in the order in which settings are shown.
var keys = []key{
	{name: "sandbox.image", repo: proposes, check: word, preset: "system"},
	{name: "sandbox.backend", check: backend, preset: "auto"},
	{name: "sandbox.runtime", check: ociRuntime},
	{name: "sandbox.seccomp", check: seccomp, preset: "default"},
	{name: "sandbox.hide", repo: tightens, check: projectGlob, glob: true},
	{name: "sandbox.read", check: filled},
	{name: "sandbox.write", check: filled},
	{name: "sandbox.env", check: envItem, env: true},
	{name: "sandbox.git_write"},
	{name: "sandbox.draft"},
	{name: "sandbox.require_isolation"},
	{name: "sandbox.model_api", check: modelAPI},
	{name: "sandbox.timeout", repo: lowers},
	{name: "sandbox.memory", repo: lowers, preset: defaultMemory()},
	{name: "sandbox.pids", repo: lowers, check: pids, preset: "4096"},
	{name: "sandbox.cpus", repo: lowers, check: cpus},

	{name: "network.mode", check: networkMode},
	{name: "network.allow", repo: proposes, check: hostRule},
	{name: "network.deny", repo: tightens, check: hostRule},
	{name: "network.private", check: cidr},
	{name: "network.publish", check: publish},
	{name: "network.secrets", check: secret},
	{name: "network.host_ports", check: port},
	// Unlike permissions.ask, this turns a refusal into a question.
	{name: "network.ask"},
	{name: "network.proxy", check: webURL},
	{name: "network.no_proxy"},

	{name: "permissions.allow", check: permissionRule},
	{name: "permissions.ask", repo: tightens, check: permissionRule},
	{name: "permissions.deny", repo: tightens, check: permissionRule},
	{name: "permissions.environment"},

	{name: "provider.kind", check: plainName},
	{name: "provider.model", repo: proposes, check: word},
	{name: "provider.worker_model", check: word},
	{name: "provider.base_url", check: webURL},
	{name: "provider.api_key_env", check: envName},
	{name: "provider.context_window", check: count},
	{name: "provider.max_output", check: count},

	{name: "prices.*.input", check: price, required: true},
	{name: "prices.*.output", check: price, required: true},
	{name: "prices.*.cache_read", check: price},
	{name: "prices.*.cache_write", check: price},

	{name: "limits.run_usd", repo: lowers, check: dollars, preset: "2"},
	{name: "limits.session_usd", repo: lowers, check: dollars, preset: "10"},
	{name: "limits.day_usd", repo: lowers, check: dollars, preset: "25"},
	{name: "limits.run_tokens", repo: lowers, check: count},
	{name: "limits.session_tokens", repo: lowers, check: count},
	{name: "limits.day_tokens", repo: lowers, check: count},
	{name: "limits.turns", repo: lowers, check: count, preset: "100"},

	{name: "verify.commands", repo: proposes, check: filled},

	{name: "hooks.pre_tool_use.*.match"},
	{name: "hooks.pre_tool_use.*.command", check: filled, required: true},
	{name: "hooks.result_filter.*.match"},
	{name: "hooks.result_filter.*.command", check: filled, required: true},

	{name: "mcp.*.name", repo: proposes, check: plainName, required: true},
	{name: "mcp.*.command", repo: proposes, argv: true},
	{name: "mcp.*.read", repo: proposes, check: filled},
	{name: "mcp.*.write", repo: proposes, check: filled},
	{name: "mcp.*.allow", repo: proposes, check: hostRule},
	{name: "mcp.*.env", repo: proposes, check: envItem, env: true},
	{name: "mcp.*.secrets", check: secret},
	{name: "mcp.*.url", repo: proposes, check: webURL},
	{name: "mcp.*.headers", check: header},
	{name: "mcp.*.timeout", repo: proposes},

	{name: "roles.*.read", repo: proposes, check: projectGlob, glob: true},
	{name: "roles.*.write", repo: proposes, check: projectGlob, glob: true},
	{name: "roles.*.run", repo: proposes, check: filled},
}

// keyNamed returns nil for a name that is not in the table.
func keyNamed(name string) *key {
	for i := range keys {
		if keys[i].name == name {
			return &keys[i]
		}
	}
	return nil
}

// Check applies a key's own check to a value given some other way, such as a flag.
func Check(name, value string) error {
	if k := keyNamed(name); k != nil && k.check != nil {
		return k.check(value)
	}
	return fmt.Errorf("%s has no check", name)
}
