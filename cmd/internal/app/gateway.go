package app

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"larb/netproxy"
	"larb/policy/config"
	"larb/policy/governor/price"
	"larb/runtime/launch"
)

func gatewayFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "model-api", Usage: "let it call your model provider, metered and without the key: `anthropic|openai`"},
		&cli.StringFlag{Name: "budget", Usage: "with --model-api, refuse any call that could take this run past `USD` dollars"},
	}
}

func ParseBudget(c *cli.Context, settings *config.Config) error {
	return ParseFlag(c, "budget", &settings.Limits.RunUSD, Like("limits.run_usd", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }))
}

// openGateway gives the request a gateway, if the flags or the settings ask for one. Call done after the run.
func (p Program) openGateway(c *cli.Context, request *launch.Request) (done func(), err error) {
	settings := &request.Config
	if err := cmp.Or(ParseFlag(c, "model-api", &settings.Sandbox.ModelAPI, Like("sandbox.model_api", AsIs)), ParseBudget(c, settings)); err != nil {
		return nil, err
	}
	switch {
	case settings.Sandbox.ModelAPI != "" && p.Gateway == nil:
		return nil, handOver()
	case settings.Sandbox.ModelAPI != "":
		return p.Gateway(request)
	case c.IsSet("budget"):
		return nil, Misuse(c, errors.New("--budget holds only calls that go through the gateway, so it needs --model-api anthropic or openai"))
	}
	return func() {}, nil
}

// printSpending says what the gateway refused, and what the run cost.
func printSpending(s *netproxy.Spending) {
	if s == nil || s.Calls+len(s.Refusals) == 0 {
		return
	}
	const shown = 10
	hidden := 0
	for i, refusal := range s.Refusals {
		switch {
		case i >= shown && refusal.Limit == "":
			hidden++
		case refusal.Count > 1:
			Say(fmt.Sprintf("%s (%d times)", refusal.Reason, refusal.Count), refusal.Next...)
		default:
			Say(refusal.Reason, refusal.Next...)
		}
	}
	if hidden > 0 {
		Say(fmt.Sprintf("and %d more; see larb audit", hidden))
	}
	var more []string
	if s.Unreported > 0 {
		more = append(more, fmt.Sprintf("calls that ended with no usage report count at the most they could cost: %d", s.Unreported))
	}
	Say(fmt.Sprintf("model calls: %d, with %d tokens, for %s of the run's %s", s.Calls, s.Tokens, price.FromUSD(s.CostUSD), price.FromUSD(s.BudgetUSD)), more...)
}
