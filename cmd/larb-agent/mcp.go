package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"larb/agent/mcp"
	"larb/agent/tools"
	"larb/cmd/internal/app"
	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/config"
	"larb/policy/permission"
	"larb/policy/trust"
	"larb/runtime/launch"
)

func mcpCommand() *cli.Command {
	return &cli.Command{
		Name:  "mcp",
		Usage: "see the agent's MCP servers, or offer the sandbox as one",
		Subcommands: []*cli.Command{{
			Name:   "list",
			Usage:  "list the servers and what each gets, without starting any",
			Flags:  []cli.Flag{app.JsonFlag()},
			Before: app.AtMost(0),
			Action: listServers,
		}, {
			Name:      "probe",
			Usage:     "start servers as the agent would, and list their tools",
			ArgsUsage: "[NAME...]",
			Flags: []cli.Flag{app.SwitchFlag("accept", "take each list of tools as it is now"), app.JsonFlag(),
				&cli.StringFlag{Name: "trust", Usage: "decide for this run only: `read-only|full`"}},
			Action: probeServers,
		}, {
			Name:        "serve",
			Usage:       "offer the sandboxed exec and file tools to an MCP client, on standard input and output",
			ArgsUsage:   "[DIR]",
			Description: "Nobody is asked: what the gate would ask about is refused.\n\n" + app.Examples("larb mcp serve --auto ~/src/project"),
			Flags: append(app.SandboxFlags(), app.SwitchFlag("auto", "allow what stays inside the sandbox"),
				app.SwitchFlag("review-only", "offer only what reads")),
			Before: app.AtMost(1),
			Action: serveSandbox,
		}},
	}
}

func listServers(c *cli.Context) error {
	p, err := app.OpenProject(".", false)
	if err != nil {
		return err
	}
	user, err := config.LoadUser(p.Own.ConfigFile())
	settings := config.Merge(user, nil, "")
	if p.Decision.Level != trust.None { // an untrusted project's files are not read
		settings, err = p.Settings()
	}
	if err != nil {
		return err
	}
	type server struct {
		Name     string              `json:"name"`
		Proposed bool                `json:"proposed"`
		Source   string              `json:"source"`
		Settings map[string][]string `json:"settings"`
	}
	servers, rows := []*server{}, [][]string{}
	for i, setting := range slices.Concat(settings.Settings, settings.Pending) {
		parts, proposed := strings.Split(setting.Key, "."), i >= len(settings.Settings)
		if parts[0] != "mcp" {
			continue
		}
		at := slices.IndexFunc(servers, func(s *server) bool { return s.Name == parts[1] && s.Proposed == proposed })
		if at < 0 {
			at, servers = len(servers), append(servers, &server{parts[1], proposed, setting.Source, map[string][]string{}})
			rows = append(rows, []string{parts[1], "from", setting.Source + map[bool]string{true: " (only proposed; see larb trust)"}[proposed]})
		}
		if key := parts[2]; key != "name" {
			servers[at].Settings[key] = append(servers[at].Settings[key], setting.Value)
			rows = append(rows, []string{"", key, setting.Value})
		}
	}
	if c.Bool("json") {
		return app.PrintJSON(os.Stdout, servers)
	}
	if len(servers) == 0 {
		app.Say("there are no MCP servers", "add an [[mcp]] table to "+p.Own.ConfigFile())
	}
	return app.PrintTable(os.Stdout, rows)
}

// unattendedGate is the agent's gate for a request, with nobody to ask.
func unattendedGate(request launch.Request, actor string) (*permission.Gate, error) {
	gate, err := app.GateFor(request)
	if err == nil {
		gate.Actor, gate.Approver = actor, nil
	}
	return gate, err
}

func probeServers(c *cli.Context) error {
	request, err := app.RequestFor(c, []string{"larb", "mcp", "probe"})
	if err != nil {
		return err
	}
	gate, err := unattendedGate(request, "person")
	if err != nil {
		return err
	}
	entries := request.Config.MCP
	for _, name := range c.Args().Slice() {
		if !slices.ContainsFunc(entries, func(e config.MCPServer) bool { return e.Name == name }) {
			return problem.With(fmt.Errorf("no MCP server %s is in force", text.Word(name)), "see them with: larb mcp list")
		}
	}
	type probed struct {
		Name string `json:"name"`
		mcp.Listing
		Error string `json:"error,omitempty"`
	}
	results := []probed{}
	var status error
	for _, entry := range entries {
		if c.Args().Present() && !slices.Contains(c.Args().Slice(), entry.Name) {
			continue
		}
		server := mcp.NewServer(request, gate, entry)
		listing, err := server.List(c.Context)
		if server.Close(); err == nil && c.Bool("accept") {
			err = server.Accept(listing)
		}
		result := probed{Name: entry.Name, Listing: listing}
		if err != nil {
			app.Complain(err)
			result.Error, status = err.Error(), app.ExitStatus(app.ExitCheckFailed)
		} else if !c.Bool("json") {
			printListing(entry.Name, listing, c.Bool("accept"))
		}
		results = append(results, result)
	}
	if c.Bool("json") {
		return cmp.Or(app.PrintJSON(os.Stdout, results), status)
	}
	if len(entries) == 0 {
		app.Say("no MCP server is in force", "see larb mcp list")
	}
	return status
}

func printListing(name string, listing mcp.Listing, accepted bool) {
	var rows [][]string
	for _, tool := range listing.Tools {
		rows = append(rows, []string{name + "/" + tool.Name, fmt.Sprintf("%.100s", strings.Join(strings.Fields(tool.Description), " "))})
	}
	_ = app.PrintTable(os.Stdout, rows) // a closed pipe has ended larb already
	app.Say(name+" has "+text.Count(len(listing.Tools), "tool", "tools"), listing.Skipped...)
	switch {
	case len(listing.Changed) == 0:
	case accepted:
		app.Say("accepted these changes:", listing.Changes()...)
	default:
		app.Say("these have changed since you accepted them:", append(listing.Changes(), "take them with: larb mcp probe "+name+" --accept")...)
	}
}

func serveSandbox(c *cli.Context) error {
	p, err := app.OpenProject(cmp.Or(c.Args().First(), "."), false)
	if err == nil {
		err = os.Chdir(p.Own.Expand(cmp.Or(c.Args().First(), "."), p.Dir))
	}
	if err != nil {
		return err
	}
	if p.Decision.Level == trust.None && !c.IsSet("trust") { // any terminal is the client's, so nobody is asked
		return launch.Request{Own: p.Own, Project: p.Project, Actor: "mcp-client"}.Refuse(app.NotTrusted(p))
	}
	request, err := app.RequestFor(c, []string{"larb", "mcp", "serve"})
	if err != nil {
		return err
	}
	request.Actor = "mcp-client"
	gate, err := unattendedGate(request, request.Actor)
	if err != nil {
		return err
	}
	gate.ReviewOnly, gate.Auto = gate.ReviewOnly || c.Bool("review-only"), c.Bool("auto")
	box, runner, err := tools.Open(c.Context, request, gate, func(_ context.Context, r launch.Request) (*launch.Run, error) { return app.Start(c, r) })
	if err != nil {
		return err
	}
	kit := tools.NewKit(gate, runner)
	kit.Add(slices.Concat((&tools.Shell{Box: box}).Tools(), (&tools.Files{Box: box, Gate: kit.Gate()}).Tools())...)

	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	failure := mcp.Serve(ctx, kit, app.Version())
	if ctx.Err() != nil {
		failure = nil
	}
	report, err := box.Close(app.StatusOf(failure))
	app.PrintReport(report, false)
	return errors.Join(failure, err)
}
