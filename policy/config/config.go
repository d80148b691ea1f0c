// Package config reads the user's config.toml and a repository's
// .larb/policy.toml, and merges them into the settings in force.
//
// It trusts the user's file. The repository's is inert data from a stranger:
// it can tighten at once, propose what the user then accepts by digest, and
// nothing else. The package runs nothing and opens no path that a file names,
// so it does not guarantee that one exists; "~/" is left for the caller to
// expand. Messages and settings quote the files unescaped.
package config

// Config is the schema of both files. The table in keys.go says what each key
// accepts, its default and what a repository may do with it.
type Config struct {
	Sandbox     Sandbox          `toml:"sandbox"`
	Network     Network          `toml:"network"`
	Permissions Permissions      `toml:"permissions"`
	Provider    Provider         `toml:"provider"`
	Prices      map[string]Price `toml:"prices"`
	Limits      Limits           `toml:"limits"`
	Verify      Verify           `toml:"verify"`
	Hooks       Hooks            `toml:"hooks"`
	MCP         []MCPServer      `toml:"mcp"`
	Roles       map[string]Role  `toml:"roles"`
}

// Sandbox holds the standing values of the sandbox flags.
type Sandbox struct {
	Image            string   `toml:"image"`
	Backend          string   `toml:"backend"`
	Runtime          string   `toml:"runtime"` // crun, runc or an absolute path
	Seccomp          string   `toml:"seccomp"`
	Hide             []string `toml:"hide"` // clean globs, relative to the project
	Read             []string `toml:"read"`
	Write            []string `toml:"write"`
	Env              []string `toml:"env"` // NAME or NAME=VALUE
	GitWrite         bool     `toml:"git_write"`
	Draft            bool     `toml:"draft"`
	RequireIsolation bool     `toml:"require_isolation"`
	ModelAPI         string   `toml:"model_api"`

	// Zero means no limit, so a repository may set any. A default for one of
	// these belongs in keys.go: applied later, a repository could exceed it.
	Timeout Duration `toml:"timeout"`
	Memory  Size     `toml:"memory"`
	Pids    int      `toml:"pids"`
	CPUs    float64  `toml:"cpus"`
}

// Network holds the standing values of the network flags.
type Network struct {
	Mode      string   `toml:"mode"` // none, allowlist, or empty: none until a host is allowed
	Allow     []string `toml:"allow"`
	Deny      []string `toml:"deny"`
	Private   []string `toml:"private"`
	Publish   []string `toml:"publish"`
	Secrets   []string `toml:"secrets"`
	HostPorts []int    `toml:"host_ports"`
	Ask       bool     `toml:"ask"`
	Proxy     string   `toml:"proxy"`
	NoProxy   string   `toml:"no_proxy"`
}

// Permissions holds the gate's rules, each written capability(pattern).
type Permissions struct {
	Allow       []string `toml:"allow"`
	Ask         []string `toml:"ask"`
	Deny        []string `toml:"deny"`
	Environment string   `toml:"environment"`
}

// Provider says which model the agent calls, and where.
type Provider struct {
	Kind        string `toml:"kind"`
	Model       string `toml:"model"`
	WorkerModel string `toml:"worker_model"`
	BaseURL     string `toml:"base_url"`
	APIKeyEnv   string `toml:"api_key_env"`

	// In tokens. Zero leaves each to what is known of the model.
	ContextWindow int64 `toml:"context_window"`
	MaxOutput     int64 `toml:"max_output"`
}

// Price is in dollars per million tokens. A cache rate of zero was not given.
type Price struct {
	Input      float64 `toml:"input"`
	Output     float64 `toml:"output"`
	CacheRead  float64 `toml:"cache_read"`
	CacheWrite float64 `toml:"cache_write"`
}

// Limits bounds spending. No file can set a zero, which means no limit; as in
// Sandbox, defaults belong in keys.go.
type Limits struct {
	RunUSD        float64 `toml:"run_usd"`
	SessionUSD    float64 `toml:"session_usd"`
	DayUSD        float64 `toml:"day_usd"`
	RunTokens     int64   `toml:"run_tokens"`
	SessionTokens int64   `toml:"session_tokens"`
	DayTokens     int64   `toml:"day_tokens"`
	Turns         int     `toml:"turns"`
}

// Verify lists the shell lines that check the agent's work.
type Verify struct {
	Commands []string `toml:"commands"`
}

// Hooks lists the user's own programs that see the agent's calls and results.
type Hooks struct {
	PreToolUse   []Hook `toml:"pre_tool_use"`
	ResultFilter []Hook `toml:"result_filter"`
}

// Hook is a command and the tools that it is for.
type Hook struct {
	Match   string `toml:"match"`
	Command string `toml:"command"`
}

// MCPServer is a server and all that its sandbox gets.
type MCPServer struct {
	Name    string   `toml:"name"`
	Command []string `toml:"command"`
	Read    []string `toml:"read"`
	Write   []string `toml:"write"`
	Allow   []string `toml:"allow"`
	Env     []string `toml:"env"`
	Secrets []string `toml:"secrets"` // NAME@HOST[:PORT]
	// URL stands in place of all the above but Name. A header is "Name: value", with a $VARIABLE in the value.
	URL     string   `toml:"url"`
	Headers []string `toml:"headers"`
	Timeout Duration `toml:"timeout"`
}

// Role is what a worker may read, write and run.
type Role struct {
	Read  []string `toml:"read"`
	Write []string `toml:"write"`
	Run   []string `toml:"run"`
}
