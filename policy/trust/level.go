package trust

import "fmt"

// Level is how far the user trusts a project. A higher level allows more.
type Level int

const (
	None     Level = iota // nothing runs
	ReadOnly              // commands run, but cannot change the project
	Full                  // commands run and may change the project
)

// ParseLevel is the inverse of Level.String.
func ParseLevel(s string) (Level, error) {
	for l := None; l <= Full; l++ {
		if l.String() == s {
			return l, nil
		}
	}
	return None, fmt.Errorf("unknown trust level %q: it must be none, read-only or full", s)
}

func (l Level) String() string {
	switch l {
	case ReadOnly:
		return "read-only"
	case Full:
		return "full"
	default:
		return "none"
	}
}

// MarshalText implements encoding.TextMarshaler.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Level) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLevel(string(text))
	return err
}
