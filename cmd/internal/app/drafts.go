package app

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"larb/internal/paths"
	"larb/internal/text"
	"larb/runtime/changes"
	"larb/runtime/launch"
)

func draftsCommand() *cli.Command {
	return &cli.Command{
		Name: "drafts", Usage: "list the project's drafts", UsageText: "larb drafts [--json]",
		Flags: []cli.Flag{JsonFlag()}, Before: AtMost(0), Action: listDrafts,
	}
}

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show what a draft would change", UsageText: "larb diff [flags] [DRAFT] [PATH...]",
		Description: "The newest draft is the default.\n\n" + Examples("larb run --draft -- make", "larb diff --stat", "larb diff src/"),
		Flags:       []cli.Flag{SwitchFlag("stat", "list the paths only"), JsonFlag()}, Action: showDiff,
	}
}

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Usage: "make a draft's changes to the project", UsageText: "larb apply [flags] [DRAFT] [PATH...]",
		Description: "The newest draft is the default. It needs full trust, and larb undo takes it back.\n\n" +
			Examples("larb apply", "larb apply --yes go.mod go.sum"),
		Flags: append(restoreFlags(),
			SwitchFlag("skip", "leave out protected paths and those that you changed meanwhile"),
			SwitchFlag("overwrite", "take the draft's version of files that you changed meanwhile")),
		Action: applyDraft,
	}
}

func discardCommand() *cli.Command {
	return &cli.Command{
		Name: "discard", Usage: "drop a draft", UsageText: "larb discard [flags] [DRAFT]",
		Description: "The newest draft is the default.",
		Flags:       []cli.Flag{SwitchFlag("all", "drop every draft of the project"), &cli.BoolFlag{Name: "yes", Hidden: true}, JsonFlag()},
		Before:      AtMost(1), Action: discardDrafts,
	}
}

func restoreFlags() []cli.Flag {
	return []cli.Flag{SwitchFlag("yes", "do not ask"), &cli.StringFlag{Name: "trust", Usage: "decide for this command only: `read-only|full`"}, JsonFlag()}
}

func (p *Project) changes() *changes.Store { return changes.Open(p.Own.State, p.Project) }

// printDraft is the closing list of a run.
func printDraft(id string, set changes.Set) {
	Say(fmt.Sprintf("the draft %s holds %s; the project is as it was", id, countChanges(set)),
		append(listChanges(set, shortList), "look with larb diff, then larb apply or larb discard")...)
}

// chosenDraft reads [DRAFT] [PATH...], and makes the paths relative to the project.
func chosenDraft(c *cli.Context) (p *Project, d *changes.Draft, names []string, err error) {
	if p, err = OpenProject(".", false); err != nil {
		return nil, nil, nil, err
	}
	args := c.Args().Slice()
	if d, err = p.changes().Draft(c.Args().First()); errors.Is(err, changes.ErrNoDraft) {
		d, err = p.changes().Draft(changes.Newest)
	} else if err == nil {
		if set, _ := d.Changes(); slices.ContainsFunc(set.Changes, func(change changes.Change) bool {
			return filepath.Join(p.Path, change.Path) == p.Own.Expand(args[0], p.Dir)
		}) && args[0] == changes.Newest {
			err = Misuse(c, fmt.Errorf("%s is both a draft and a changed path; write %s or ./%[1]s", args[0], d.ID))
		}
		args = args[1:]
	}
	if err != nil {
		return nil, nil, nil, err
	}
	for _, arg := range args {
		path := p.Own.Expand(arg, p.Dir)
		if arg == "" || !paths.Within(path, p.Path) {
			return nil, nil, nil, Misuse(c, fmt.Errorf("%s is not a path in the project", text.Word(arg)))
		}
		name, _ := filepath.Rel(p.Path, path)
		names = append(names, name)
	}
	return p, d, names, nil
}

func listDrafts(c *cli.Context) error {
	p, err := OpenProject(".", false)
	if err != nil {
		return err
	}
	drafts, err := p.changes().Drafts()
	if err != nil {
		return err
	}
	type listed struct {
		*changes.Draft
		Changes int `json:"changes"`
	}
	list, rows := []listed{}, [][]string{{"DRAFT", "MADE", "BY", "CHANGES", "COMMAND"}}
	for _, d := range drafts {
		set, err := d.Changes()
		if err != nil {
			Complain(err)
		}
		list = append(list, listed{d, len(set.Changes)})
		rows = append(rows, []string{d.ID, d.Created.Local().Format(time.DateTime), d.Actor, fmt.Sprint(len(set.Changes)), text.Command(d.Command)})
	}
	switch {
	case c.Bool("json"):
		return PrintJSON(os.Stdout, list)
	case len(list) == 0:
		Say("this project has no drafts")
		return nil
	}
	return PrintTable(os.Stdout, rows)
}

func showDiff(c *cli.Context) error {
	_, d, names, err := chosenDraft(c)
	if err != nil {
		return err
	}
	set, err := d.Changes()
	if err == nil {
		set, err = set.Only(names)
	}
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return PrintJSON(os.Stdout, launch.DraftReport{ID: d.ID, Set: set})
	case set.Empty():
		Say("the draft " + d.ID + " changes nothing")
	case c.Bool("stat"):
		for _, line := range listChanges(set, len(set.Changes)) {
			fmt.Println(text.Escape(line))
		}
	default:
		return printDiff(os.Stdout, set)
	}
	return nil
}

func applyDraft(c *cli.Context) error {
	p, d, names, err := chosenDraft(c)
	if err != nil {
		return err
	}
	request := launch.Request{Own: p.Own, Project: p.Project, Actor: "person", Command: []string{"larb", "apply", d.ID}}
	if request.Trust, err = trustFor(c, p); err != nil {
		return request.Refuse(err)
	}
	settings, err := p.Settings()
	if err != nil {
		return err
	}
	request.Config = settings.Config
	denied, err := request.Denied()
	if err != nil {
		return err
	}
	plan, err := d.Plan(changes.Selection{Paths: names, Skip: c.Bool("skip"), Overwrite: c.Bool("overwrite"), Protected: denied})
	var result Outcome
	if err == nil {
		result, err = carryOut(plan, "the draft "+d.ID+" makes "+countChanges(plan.Set), "Apply?", request.Trust, ConfirmOnTerminal(c.Bool("yes")))
	}
	if errors.Is(err, changes.ErrRefused) {
		return request.Refuse(asRefusal(err))
	}
	if result.Done && result.Snapshot > 0 {
		Say("applied; larb undo takes it back")
	}
	return finishOutcome(c, result, err)
}

// finishOutcome ends a command that previews and asks. A no is status 1.
func finishOutcome(c *cli.Context, result Outcome, err error) error {
	if c.Bool("json") && result.Changes != nil {
		err = cmp.Or(err, PrintJSON(os.Stdout, result))
	}
	if err == nil && !result.Done {
		return ExitStatus(ExitCheckFailed)
	}
	return err
}

func discardDrafts(c *cli.Context) error {
	p, err := OpenProject(".", false)
	if err != nil {
		return err
	}
	drafts := make([]*changes.Draft, 1)
	switch {
	case c.Bool("all") && c.Args().Present():
		return Misuse(c, errors.New("give a draft or --all, not both"))
	case c.Bool("all"):
		drafts, err = p.changes().Drafts()
	case c.Args().Present():
		drafts[0], err = p.changes().Draft(c.Args().First())
	default:
		drafts[0], err = p.changes().Draft(changes.Newest)
	}
	if err != nil {
		return err
	}
	discarded := []string{}
	for _, d := range drafts {
		if failure := d.Discard(); failure != nil {
			err = cmp.Or(err, failure)
			continue
		}
		discarded = append(discarded, d.ID)
		Say("discarded the draft " + d.ID)
	}
	if c.Bool("json") {
		return cmp.Or(err, PrintJSON(os.Stdout, discarded))
	}
	return err
}
