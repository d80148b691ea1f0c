package app

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/audit"
	"larb/policy/grants"
)

func (p *Project) grantStore() grants.Store { return grants.Store{Dir: p.Own.State} }

func listGrants(c *cli.Context) error {
	p, err := OpenProject(".", false)
	if err != nil {
		return err
	}
	list, err := p.grantStore().List(p.Project)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return PrintJSON(os.Stdout, append([]grants.Grant{}, list...))
	}
	if len(list) == 0 {
		Say("there are no grants in " + p.Path)
	}
	var rows [][]string
	for i, g := range list {
		note := "since " + g.Time.Local().Format(time.DateOnly)
		if g.Exact {
			note += ", this exact call only"
		}
		rows = append(rows, []string{strconv.Itoa(i + 1), g.Rule, note})
	}
	return PrintTable(os.Stdout, rows)
}

func revokeGrants(c *cli.Context) error {
	if c.Bool("all") == c.Args().Present() {
		return Misuse(c, errors.New("name the grants to revoke, or give --all"))
	}
	p, err := OpenProject(".", false)
	if err != nil {
		return err
	}
	store, rules := p.grantStore(), []string{}
	list, err := store.List(p.Project)
	if c.Bool("all") { // damaged ones too
		for _, g := range list {
			rules = append(rules, g.Rule)
		}
		err = store.Clear(p.Project)
	}
	if err != nil {
		return err
	}
	for _, arg := range c.Args().Slice() {
		i := slices.IndexFunc(list, func(g grants.Grant) bool { return g.Rule == arg })
		if n, err := strconv.Atoi(arg); err == nil {
			i = n - 1
		}
		if i < 0 || i >= len(list) {
			return problem.With(fmt.Errorf("there is no grant %s, so nothing was revoked", text.Word(arg)), "list them with: larb policy grants")
		}
		rules = append(rules, list[i].Rule)
	}
	for _, rule := range rules {
		if _, err := store.Remove(p.Project, rule); err != nil {
			return err
		}
	}
	Say("revoked "+text.Count(len(rules), "grant", "grants"), rules...)
	err = p.log().Append(audit.Record{Event: audit.Revoke, Project: p.Path, Actor: "person", Target: "grants", Grants: rules})
	if c.Bool("json") {
		err = errors.Join(err, PrintJSON(os.Stdout, rules))
	}
	return err
}
