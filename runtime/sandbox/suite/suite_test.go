package suite

import (
	"slices"
	"testing"

	"larb/internal/e2e"
)

const canary = "canary-7f3a"

// backend is one way to make a sandbox.
type backend struct {
	name   string
	config string // the user's config.toml that selects it
	// cannot names the cases that it does not pass, each with the reason.
	cannot map[string]string
}

var backends = []backend{
	{name: "containerd"},
	{name: "containerd-runc", config: "[sandbox]\nruntime = 'runc'\n", cannot: map[string]string{
		"own uid": "runc needs uid 0 inside",
	}},
}

type scenario struct {
	name string
	run  func(*testing.T, *e2e.Machine)
}

var scenarios = slices.Concat(fileScenarios, gitScenarios, toolScenarios, processScenarios, terminalScenarios, seccompScenarios)

func TestMain(m *testing.M) { e2e.Main(m, e2e.Helpers{"try-calls": tryCalls}) }

func TestBackends(t *testing.T) {
	for _, b := range backends {
		for _, s := range scenarios {
			if b.cannot[s.name] != "" {
				continue
			}
			t.Run(b.name+"/"+s.name, func(t *testing.T) {
				t.Parallel()
				m := e2e.New(t)
				m.Config(b.config)
				m.Larb("trust", "--yes").Succeeds()
				s.run(t, m)
			})
		}
	}
}
