package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"larb/netproxy"
	"larb/netproxy/gateway"
	"larb/policy/config"
	"larb/policy/governor"
	"larb/policy/governor/price"
	"larb/policy/secret"
	"larb/runtime/launch"
)

func gatewayFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "model-api", Usage: "let it call your model provider, metered and without the key: `anthropic|openai`"},
		&cli.StringFlag{Name: "budget", Usage: "with --model-api, refuse any call that could take this run past `USD` dollars"},
	}
}

func parseBudget(c *cli.Context, settings *config.Config) error {
	return parseFlag(c, "budget", &settings.Limits.RunUSD, like("limits.run_usd", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }))
}

// openGateway gives the request a gateway, if the flags or the settings ask for one. Call done after the run.
func openGateway(c *cli.Context, request *launch.Request) (done func(), err error) {
	settings := &request.Config
	if err := parseFlag(c, "model-api", &settings.Sandbox.ModelAPI, like("sandbox.model_api", asIs)); err != nil {
		return nil, err
	}
	if err := parseBudget(c, settings); err != nil {
		return nil, err
	}
	if settings.Sandbox.ModelAPI == "" {
		if c.IsSet("budget") {
			return nil, misuse(c, errors.New("--budget holds only calls that go through the gateway, so it needs --model-api anthropic or openai"))
		}
		return func() {}, nil
	}
	ledger, err := governor.Open(request.Own.State)
	if err != nil {
		return nil, request.Refuse(err)
	}
	account := governor.Account{Project: request.Project.Path, Session: rand.Text(), Run: rand.Text(), Limits: settings.Limits}
	g, err := gateway.New(*settings, secret.Process(), ledger, account)
	if err != nil {
		ledger.Close()
		return nil, request.Refuse(err)
	}
	request.Gateway = g
	return func() { ledger.Close() }, nil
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
			say(fmt.Sprintf("%s (%d times)", refusal.Reason, refusal.Count), refusal.Next...)
		default:
			say(refusal.Reason, refusal.Next...)
		}
	}
	if hidden > 0 {
		say(fmt.Sprintf("and %d more; see larb audit", hidden))
	}
	var more []string
	if s.Unreported > 0 {
		more = append(more, fmt.Sprintf("calls that ended with no usage report count at the most they could cost: %d", s.Unreported))
	}
	say(fmt.Sprintf("model calls: %d, with %d tokens, for %s of the run's %s", s.Calls, s.Tokens, price.FromUSD(s.CostUSD), price.FromUSD(s.BudgetUSD)), more...)
}
