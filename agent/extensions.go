package agent

import "context"

// extend gives the session its skills and MCP servers. It may add to s.main.kit,
// s.instructions and s.closers, and set s.main.beforeTurn.
func (s *Session) extend(context.Context) error { return nil }
