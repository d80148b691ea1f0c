package sandbox

import (
	"context"
	"errors"
	"slices"
)

// Backend builds sandboxes.
type Backend interface {
	// Probe finds out, by trying, what isolation this backend gives on this
	// machine. It touches no project, so no repository can make it fail.
	Probe(ctx context.Context) (Isolation, error)
	// Start returns a sandbox that holds what plan names and runs no command yet.
	// It refuses a Plan that needs more than Probe declared.
	Start(ctx context.Context, plan *Plan) (*Sandbox, error)
}

// Isolation is what a backend enforces on this machine.
type Isolation struct {
	Backend string `json:"backend"`
	Level   Level  `json:"level"`
	// Summary says in a line how the sandbox is made.
	Summary string `json:"summary"`
	// Lost are the guarantees of a container that do not hold.
	Lost []Guarantee `json:"lost,omitempty"`
	// Limits says what enforces the limits on memory, processes and CPUs.
	Limits string `json:"limits,omitempty"`
	// Notes are differences that a user may notice but that lose no guarantee.
	Notes []string `json:"notes,omitempty"`
}

// What can enforce the limits.
const (
	CgroupLimits   = "cgroup v2"
	WatchdogLimits = "rlimits and a watchdog"
)

// Level ranks isolation.
type Level string

// The levels of isolation.
const (
	None      Level = "none"
	Reduced   Level = "reduced"
	Container Level = "container"
)

// Guarantee is one thing that a container enforces. Its name is stored with trust decisions.
type Guarantee string

// The guarantees that a backend can lack.
const (
	Files          Guarantee = "files"
	FileMetadata   Guarantee = "file-metadata"
	Truncation     Guarantee = "truncation"
	HiddenFiles    Guarantee = "hidden-files"
	ProtectedPaths Guarantee = "protected-paths"
	Processes      Guarantee = "processes"
	Signals        Guarantee = "signals"
	AllowList      Guarantee = "allow-list"
)

// Loss says what a command can do without the guarantee.
func (g Guarantee) Loss() string {
	return map[Guarantee]string{
		Files:          "it can read and write ALL your files, keys included, even under read-only trust",
		FileMetadata:   "it can tell which of your files exist, and change their modes and times",
		Truncation:     "it can empty any of your files",
		HiddenFiles:    "it can read .env, other hidden paths, and credential files inside toolchains",
		ProtectedPaths: "it can write .git and .larb in a writable project, and so plant hooks",
		Processes:      "it can see your other processes' command lines, change their limits, and use their shared memory",
		Signals:        "it can kill your other processes, and outlive the run",
		AllowList:      "it can connect to the proxy's port number on any host, past the allow-list",
	}[g]
}

// LostNames returns Lost as it is stored.
func (i Isolation) LostNames() []string {
	var names []string
	for _, g := range i.Lost {
		names = append(names, string(g))
	}
	return names
}

// Within reports whether every lost guarantee is among those named.
func (i Isolation) Within(accepted []string) bool {
	return !slices.ContainsFunc(i.LostNames(), func(name string) bool { return !slices.Contains(accepted, name) })
}

// ErrChanged means that a file changed between planning and mounting. Nothing
// has run, and a fresh Plan may succeed.
var ErrChanged = errors.New("a file changed while the sandbox was starting")

// CustomSeccompHint is the next step when a Plan with the user's own profile does not start.
const CustomSeccompHint = "your seccomp profile may refuse a call that larb's guest needs; try without --seccomp"
