package mcp

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestTheStoredList(t *testing.T) {
	kept := Tool{Name: "kept", Description: "d", Schema: json.RawMessage(`{"type":"object"}`)}
	l := Listing{Tools: []Tool{kept, {Name: "new"}}}
	if err := pin("testdata/pin-v1.json").compare(&l); err != nil || !slices.Equal(l.Changed, []string{"gone", "new"}) {
		t.Error(l.Changed, err)
	}
	if err := pin("listing_test.go").compare(&l); err == nil || l.first {
		t.Error("a damaged file passed for no file")
	}
}

func TestNamesFitAndStayApart(t *testing.T) {
	long, seen := strings.Repeat("x", 100), map[string]bool{}
	for _, tool := range []string{"a_b", "a.b", "a/b", long + "1", long + "2"} {
		name := modelName("s", tool)
		if seen[name] || len(name) > maxName || strings.Trim(name, nameChars) != "" {
			t.Error(name)
		}
		seen[name] = true
	}
}
