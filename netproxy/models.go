package netproxy

import (
	"net/http"
	"net/netip"

	"larb/policy/audit"
)

// GatewayAddress is where a sandbox finds its model gateway. It is the same in every
// run, so that a program's settings can name it, and above the ports that Linux hands out.
func GatewayAddress() netip.AddrPort { return loopback(61800) }

// Gateway is a metered way to a model provider. Package gateway makes one; this
// package knows only the interface, so that a plain run needs no ledger.
type Gateway interface {
	// Env points a sandbox's programs at GatewayAddress.
	Env() []string
	// Reveals reports whether text holds the provider's key.
	Reveals(text string) bool
	// Handler serves the sandbox. record fills in what kind of record it is, and whose.
	Handler(record func(audit.Record) error) http.HandlerFunc
	// Finish waits until every call is charged for, once the sandbox's connections are closed.
	Finish() Spending
}

// Spending is what went through a Gateway.
type Spending struct {
	CostUSD    float64       `json:"cost_usd"`
	BudgetUSD  float64       `json:"budget_usd"`
	Tokens     int64         `json:"tokens"`
	Calls      int           `json:"calls"`
	Unreported int           `json:"unreported_calls"` // charged in full for want of a usage report
	Refusals   []CallRefusal `json:"refusals,omitempty"`
}

// CallRefusal is why some model calls were not made, or failed.
type CallRefusal struct {
	Reason string   `json:"reason"`
	Limit  string   `json:"limit,omitempty"` // the key of the limit that halted them, if one did
	Count  int      `json:"count"`
	Next   []string `json:"next,omitempty"`
}
