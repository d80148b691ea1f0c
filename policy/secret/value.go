// Package secret holds keys so that they cannot be printed by accident, and
// takes them, and whatever else looks like a credential, out of text.
//
// It trusts larb's own environment. Redaction catches accidents: a program
// that wants to smuggle a secret out can reverse or encrypt it, so what keeps
// a key safe is that no sandbox ever gets it.
package secret

import (
	"fmt"
	"log/slog"
)

const hidden = "[redacted]"

// Value is a secret. It formats, marshals, logs and panics as "[redacted]".
type Value struct {
	// A function, because fmt walks unexported fields without calling their methods.
	open func() string
}

// New wraps s.
func New(s string) Value {
	if s == "" {
		return Value{}
	}
	return Value{func() string { return s }}
}

// IsZero reports whether there is no secret.
func (v Value) IsZero() bool { return v.open == nil }

// Expose returns the secret itself, for the code that puts it on the wire.
func (v Value) Expose() string {
	if v.IsZero() {
		return ""
	}
	return v.open()
}

func (Value) String() string               { return hidden }
func (Value) Format(f fmt.State, _ rune)   { fmt.Fprint(f, hidden) }
func (Value) MarshalText() ([]byte, error) { return []byte(hidden), nil }
func (Value) LogValue() slog.Value         { return slog.StringValue(hidden) }
