// Package permission is the gate: it decides whether a request that a model
// makes is allowed, refused or put to the user.
//
// It trusts the Gate's fields and nothing in a Request. To judge a path it reads
// the host's symbolic links, which can change before the path is used, and it
// cannot see what a script does. It states intent; the sandbox enforces.
package permission

import (
	"context"
	"encoding/json"

	"larb/internal/text"
)

// Capability is the kind of thing that a request wants.
type Capability string

const (
	Exec   Capability = "exec"   // the subject is a line of bash
	Read   Capability = "read"   // a path
	Write  Capability = "write"  // a path
	Net    Capability = "net"    // HOST[:PORT]; the port is 443 unless given
	Git    Capability = "git"    // the arguments of git, as from GitRequest
	Secret Capability = "secret" // a variable's name
	MCP    Capability = "mcp"    // SERVER/TOOL
	Skill  Capability = "skill"  // SKILL/TOOL
)

// Request is one call of a tool.
type Request struct {
	Tool  string
	Input json.RawMessage // as the model sent it, for hooks and the prompt

	Capability Capability
	Subject    string
	// Dir is where a command or a relative path starts: absolute, or "" for the project.
	Dir string
	// Confined says that an MCP or skill call stays in a sandbox with no way out,
	// so that Auto may allow it.
	Confined bool
	// Preview is shown with the question, such as the diff of a write.
	Preview string
}

// GitRequest asks to run git with args and a writable git directory.
func GitRequest(args []string) Request {
	return Request{Tool: "git", Capability: Git, Subject: text.Command(args)}
}

// String returns the request as a rule is written. It is not escaped.
func (r Request) String() string { return string(r.Capability) + "(" + r.Subject + ")" }

// Effect is what is to happen. Only Allow lets the tool run.
type Effect int

const (
	Deny Effect = iota
	Ask
	Allow
	Answered // a hook gave the result, in Verdict.Answer
)

func (e Effect) String() string { return [...]string{"deny", "ask", "allow", "answered"}[e] }

// MarshalText implements encoding.TextMarshaler.
func (e Effect) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// Stage is the step that decided.
type Stage string

const (
	StageTrust      Stage = "trust"
	StageReviewOnly Stage = "review-only"
	StageFloor      Stage = "floor"
	StageRule       Stage = "rule" // also a grant
	StageProfile    Stage = "profile"
	StageHook       Stage = "hook"
	StageGuardrail  Stage = "guardrail"
	StageReadOnly   Stage = "read-only"
	StageClassifier Stage = "classifier"
	StageDefault    Stage = "default"
	StageUser       Stage = "user" // only from Authorize
)

// Verdict is a decision and its grounds. The zero value denies. Its strings
// quote the request unescaped.
type Verdict struct {
	Effect Effect `json:"verdict"`
	Stage  Stage  `json:"stage"`
	// Reason is a sentence for the user or the model. It names the rule and the part.
	Reason string `json:"reason"`
	Rule   string `json:"rule,omitempty"`
	Origin string `json:"origin,omitempty"` // of Rule: FILE:LINE, "grant" or "session"
	Part   string `json:"part,omitempty"`   // of the request, that decided
	// Grants, with Ask, would keep the request from asking again. There are none
	// if it always asks. With Exact there is one, for this very request alone.
	Grants []string `json:"grants,omitempty"`
	Exact  bool     `json:"exact,omitempty"`
	Answer string   `json:"-"`
	// Request is what was judged, and so what must be run: a hook may have rewritten it.
	Request Request `json:"-"`
}

// Hook runs the user's pre_tool_use hooks. An error makes the gate ask.
type Hook interface {
	PreToolUse(ctx context.Context, r Request) (HookResult, error)
}

// HookAction is what the hooks say of a call.
type HookAction int

const (
	HookDeny  HookAction = iota
	HookPass             // no hook is for this call
	HookAllow            // counts as an allow rule, so ask rules and guardrails still ask
	HookAsk
	HookRewrite
	HookAnswer
)

// HookResult is the hooks' joint result.
type HookResult struct {
	Action    HookAction
	Text      string  // the reason, or with HookAnswer the tool's result
	Rewritten Request // with HookRewrite: the whole new call
}

// Classifier judges a command that nothing else has decided. An error makes the gate ask.
type Classifier interface {
	Classify(ctx context.Context, r Request) (effect Effect, reason string, err error)
}

// clip shortens a part for a reason.
func clip(s string) string {
	const limit = 200
	for i := range s {
		if i >= limit {
			return s[:i] + "..."
		}
	}
	return s
}
