package agent

import "encoding/json"

// EventType says which of an Event's fields are set.
type EventType string

// The types of Event.
const (
	Started    EventType = "start"       // Session, Text: the model and the isolation
	TextDelta  EventType = "text"        // Text: the next piece of what the model says
	ToolCall   EventType = "tool_call"   // ID, Tool, Input
	ToolResult EventType = "tool_result" // ID, Tool, Text, IsError
	Checked    EventType = "verify"      // Tool: the command; Text, IsError
	Notice     EventType = "notice"      // Text: from larb
)

// Event is a step of the work, for a screen or a program. Its text is redacted but not escaped.
type Event struct {
	Type EventType `json:"type"`
	// Worker names the worker that took the step, unless the agent did.
	Worker  string          `json:"worker,omitempty"`
	Session string          `json:"session,omitempty"`
	ID      string          `json:"id,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Text    string          `json:"text,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
}

// Status is how a task ended.
type Status string

// The statuses. Halted is for a limit on money, tokens or turns.
const (
	Done   Status = "done"
	Failed Status = "failed"
	Halted Status = "halted"
)

// Verification is what the verify commands said of the work as it stands.
type Verification string

// The results of verification. With Skipped, nothing is known.
const (
	Passed  Verification = "passed"
	Broken  Verification = "failed"
	Skipped Verification = "skipped"
)

// Outcome is the end of one task.
type Outcome struct {
	Result   string       `json:"result"`
	Status   Status       `json:"status"`
	Verified Verification `json:"verified"`
	CostUSD  float64      `json:"cost_usd"`
	Tokens   int64        `json:"tokens"`
	Session  string       `json:"session"`
	// Unverified says that files were changed and have not passed verification.
	Unverified bool `json:"unverified_changes,omitempty"`
	// Err is why the Status is not Done.
	Err error `json:"-"`
}
