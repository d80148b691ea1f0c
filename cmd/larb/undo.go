package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"larb/internal/text"
	"larb/policy/trust"
	"larb/runtime/changes"
)

func undoCommand() *cli.Command {
	return &cli.Command{
		Name: "undo", Usage: "take back the agent's last change, or the last apply", UsageText: "larb undo [flags]",
		Description: "It shows what it will do and asks. Files that you have changed since stay as they are.",
		Flags:       takeBackFlags(), Before: atMost(0),
		Action: func(c *cli.Context) error {
			return takeBackAction(c, func(u undoer) (outcome, error) { return u.undo("") })
		},
	}
}

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name: "rollback", Usage: "list the snapshots, or go back to one", UsageText: "larb rollback [flags] [N]",
		Description: "Going back to N takes back that step and the agent's later ones. Rolling back an undo redoes it.\n\n" +
			examples("larb rollback", "larb rollback 12 --diff"),
		Flags: takeBackFlags(), Before: atMost(1),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				number, err := strconv.Atoi(c.Args().First())
				if err != nil {
					return misuse(c, fmt.Errorf("%s is not a snapshot's number", text.Word(c.Args().First())))
				}
				return takeBackAction(c, func(u undoer) (outcome, error) { return u.rollback(number) })
			}
			p, err := openProject(".", false)
			if err != nil {
				return err
			}
			return printSteps(p.changes(), c.Bool("json"))
		},
	}
}

func takeBackFlags() []cli.Flag {
	return append(restoreFlags(), switchFlag("diff", "preview with a full diff"))
}

func takeBackAction(c *cli.Context, act func(undoer) (outcome, error)) error {
	p, err := openProject(".", false)
	if err != nil {
		return err
	}
	level, err := trustFor(c, p)
	if err != nil {
		return err
	}
	result, err := act(undoer{store: p.changes(), trust: level, confirm: confirmOnTerminal(c.Bool("yes")), diff: c.Bool("diff")})
	if errors.Is(err, changes.ErrNothingToUndo) {
		complain(err)
		result.Changes, err = []changes.Change{}, nil
	}
	return finishOutcome(c, result, err)
}

// undoer previews, asks and takes back, for the commands and for the agent's /undo and /rollback.
type undoer struct {
	store   *changes.Store
	trust   trust.Level
	confirm confirmer
	diff    bool
}

// undo takes back the session's last step, or anyone's if session is empty.
func (u undoer) undo(session string) (outcome, error) { return u.takeBack(u.store.Undo(session)) }

func (u undoer) rollback(number int) (outcome, error) { return u.takeBack(u.store.Rollback(number)) }

func (u undoer) takeBack(plan changes.Plan, err error) (outcome, error) {
	if err != nil {
		return outcome{}, err
	}
	if u.diff {
		if err := printDiff(os.Stderr, plan.Set); err != nil {
			return outcome{}, err
		}
	}
	first := plan.Steps[0]
	heading := fmt.Sprintf("going back to before %d (%s: %.80s) makes %s", first.Number, first.Origin, first.Label, countChanges(plan.Set))
	result, err := carryOut(plan, heading, "Go back?", u.trust, u.confirm)
	if result.Done {
		say(fmt.Sprint("done; to redo: larb rollback ", result.Snapshot))
	}
	return result, err
}

// printSteps lists the snapshots, each by the step that followed it.
func printSteps(store *changes.Store, asJSON bool) error {
	steps, err := store.Steps()
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(os.Stdout, steps)
	case len(steps) == 0:
		say("this project has no snapshots; one is taken before the agent or larb apply changes files")
		return nil
	}
	rows := [][]string{{"N", "TIME", "CHANGES", "STATE", "TAKEN BEFORE"}}
	var uncovered []changes.Left
	for _, step := range steps {
		if step.Origin == changes.FromAgent {
			uncovered = step.Uncovered
		}
		state := ""
		if step.Undone {
			state = "undone"
		} else if step.Unfinished {
			state = "interrupted"
		}
		rows = append(rows, []string{fmt.Sprint(step.Number), step.Time.Local().Format(time.DateTime), fmt.Sprint(step.Count), state,
			fmt.Sprintf("%s: %.80s", step.Origin, step.Label)})
	}
	defer sayUncovered(uncovered)
	return printTable(os.Stdout, rows)
}

// sayUncovered names what a snapshot did not copy.
func sayUncovered(uncovered []changes.Left) {
	var lines []string
	for _, left := range uncovered[:min(len(uncovered), shortList)] {
		lines = append(lines, text.Word(left.Path)+": "+left.Reason)
	}
	if len(lines) > 0 {
		say("undo does not cover "+text.Count(len(uncovered), "path", "paths"), lines...)
	}
}
