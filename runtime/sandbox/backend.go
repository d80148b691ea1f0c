package sandbox

import (
	"context"
	"errors"
)

// Backend builds sandboxes.
type Backend interface {
	// Probe finds out, by trying, what isolation this backend gives on this
	// machine. It touches no project.
	Probe(ctx context.Context) (Isolation, error)
	// Start returns a sandbox that holds what plan names and runs no command yet.
	Start(ctx context.Context, plan *Plan) (*Sandbox, error)
}

// Isolation is what a backend enforces on this machine.
type Isolation struct {
	Backend string `json:"backend"`
	Level   Level  `json:"level"`
	// Summary says in a line how the sandbox is made.
	Summary string `json:"summary"`
	// Notes are differences that a user may notice but that lose no guarantee.
	Notes []string `json:"notes,omitempty"`
}

// Level ranks isolation.
type Level string

// The levels of isolation.
const (
	None      Level = "none"
	Container Level = "container"
)

// ErrChanged means that a file changed between planning and mounting. Nothing
// has run, and a fresh Plan may succeed.
var ErrChanged = errors.New("a file changed while the sandbox was starting")
