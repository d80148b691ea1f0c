package app

import (
	"os"

	"github.com/urfave/cli/v2"

	"larb/policy/config"
)

func configCommand() *cli.Command {
	return &cli.Command{
		Name:  "config",
		Usage: "show the settings in force",
		Subcommands: []*cli.Command{{
			Name: "show", Usage: "print each setting for this project, and where it came from",
			Description: Examples("larb config show", "larb config show --json"),
			Flags:       []cli.Flag{JsonFlag()}, Before: AtMost(0), Action: showConfig,
		}},
	}
}

func showConfig(c *cli.Context) error {
	p, err := OpenProject(".", false)
	if err != nil {
		return err
	}
	settings, err := p.Settings()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return PrintJSON(os.Stdout, struct {
			File     string           `json:"file"`
			Project  string           `json:"project"`
			Settings []config.Setting `json:"settings"`
			Pending  []config.Setting `json:"pending,omitempty"`
			Warnings []string         `json:"warnings,omitempty"`
		}{p.Own.ConfigFile(), p.Path, settings.Settings, settings.Pending, settings.Warnings})
	}
	var rows [][]string
	for _, s := range settings.Settings {
		rows = append(rows, []string{s.Key, s.Value, s.Source})
	}
	for _, s := range settings.Pending {
		rows = append(rows, []string{s.Key, s.Value, s.Source + " (not in force; take it with larb trust --accept)"})
	}
	return PrintTable(os.Stdout, rows)
}
