package app

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/trust"
	"larb/runtime/changes"
	"larb/runtime/launch"
)

// shortList is how many changes a summary names.
const shortList = 12

// listChanges returns at most limit lines, and one that counts the rest. A directory that
// comes or goes stands for what is in it, but for flagged changes, which are the last to be cut.
func listChanges(set changes.Set, limit int) []string {
	var shown []changes.Change
	within, top := map[string]int{}, map[string]string{}
	for _, c := range set.Changes {
		above, folded := top[path.Dir(c.Path)]
		if !folded {
			above = c.Path
		}
		if c.Kind != changes.Modified {
			top[c.Path] = above
		}
		if folded && len(c.Flags) == 0 && len(set.Changes) > limit {
			within[above]++
		} else {
			shown = append(shown, c)
		}
	}
	if len(shown) > limit {
		rank := func(c changes.Change) int { return min(len(c.Flags), 1) }
		slices.SortStableFunc(shown, func(a, b changes.Change) int {
			_, aInside := top[path.Dir(a.Path)]
			_, bInside := top[path.Dir(b.Path)]
			if aInside != bInside && aInside {
				return 1
			} else if aInside != bInside {
				return -1
			}
			return rank(b) - rank(a)
		})
	}
	var lines []string
	for _, c := range shown[:min(len(shown), limit)] {
		line := c.Summary()
		if within[c.Path] > 0 {
			line += fmt.Sprintf(" and %d in it", within[c.Path])
		}
		for _, flag := range c.Flags {
			line += "  [" + flag.Meaning() + "]"
		}
		lines = append(lines, line)
	}
	if rest := shown[min(len(shown), limit):]; len(rest) > 0 {
		flagged := slices.DeleteFunc(slices.Clone(rest), func(c changes.Change) bool { return len(c.Flags) == 0 })
		lines = append(lines, fmt.Sprintf("and %d more, %d of them flagged", len(rest), len(flagged)))
	}
	return lines
}

func countChanges(set changes.Set) string { return text.Count(len(set.Changes), "change", "changes") }

// printDiff prints a coloured diff, in which a file's text cannot act on the terminal.
func printDiff(to *os.File, set changes.Set) error {
	const cyan, plainRed = "36", "31"
	colours := map[changes.Role]Colour{changes.Heading: Bold, changes.Warning: Yellow, changes.Hunk: cyan, changes.Removal: plainRed, changes.Addition: Green}
	coloured := Paint(to, Bold, "") != ""
	w := bufio.NewWriter(to)
	for line := range set.Lines() {
		cells := strings.Split(line.Text, "\t")
		for i, cell := range cells {
			cells[i] = text.Escape(cell)
		}
		shown := strings.Join(cells, "\t")
		if c := colours[line.Role]; c != "" && coloured {
			shown = Paint(to, c, shown)
		}
		if _, err := fmt.Fprintln(w, shown); err != nil {
			return err
		}
	}
	return w.Flush()
}

// confirmer answers a question about something that has just been shown.
type confirmer func(question string) (bool, error)

// ConfirmOnTerminal asks the person, unless they have said yes already.
func ConfirmOnTerminal(yes bool) confirmer {
	return func(question string) (bool, error) {
		if yes {
			return true, nil
		}
		ask := OpenPrompter()
		if ask == nil {
			return false, problem.With(errors.New("nothing was changed: there is no terminal to ask on"), "to go ahead, add --yes")
		}
		ask.DiscardTyped()
		return ask.Choose(question+" [y/N]", "yes", "no") == "yes", nil
	}
}

// Outcome is a Plan, and what came of it.
type Outcome struct {
	changes.Plan
	Done bool `json:"done"`
	// Snapshot is the number of the step that takes it back.
	Snapshot int `json:"snapshot,omitempty"`
}

// carryOut previews a Plan, asks, and makes its changes.
func carryOut(plan changes.Plan, heading, question string, level trust.Level, confirm confirmer) (Outcome, error) {
	result := Outcome{Plan: plan}
	if level != trust.Full { // no question is worth asking
		_, err := plan.Do(level)
		return result, asRefusal(err)
	}
	const previewed = 40
	lines := listChanges(plan.Set, previewed)
	for _, left := range plan.Left[:min(len(plan.Left), previewed)] {
		lines = append(lines, fmt.Sprintf("%-8s %s: %s", "left", text.Word(left.Path), left.Reason))
	}
	if len(plan.Left) > previewed {
		lines = append(lines, fmt.Sprintf("and %d more left as they are", len(plan.Left)-previewed))
	}
	Say(heading, lines...)
	yes, err := confirm(question)
	if err != nil || !yes {
		if err == nil {
			Say("nothing was changed")
		}
		return result, err
	}
	step, err := plan.Do(level)
	result.Done, result.Snapshot = err == nil, step.Number
	return result, err
}

func asRefusal(err error) error {
	if errors.Is(err, changes.ErrRefused) {
		return launch.Refusal(err)
	}
	return err
}
