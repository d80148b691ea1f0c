package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"larb/internal/paths"
	"larb/policy/permission"
	"larb/policy/trust"
	"larb/runtime/workspace"
)

// words is a list of arguments, which models also give as one string.
type words []string

func (w *words) UnmarshalJSON(data []byte) (err error) {
	var line string
	if json.Unmarshal(data, &line) != nil {
		return json.Unmarshal(data, (*[]string)(w))
	}
	*w, err = shell.Fields(line, func(name string) string { return map[bool]string{true: "$" + name}[name != "IFS"] })
	return err
}

// Git returns the tool that runs one git command where git's directory is writable. Its
// sandbox shares no home, /tmp or process with box, so nothing planted there runs in it.
func Git(box *Box) Tool {
	type input struct {
		Args words `json:"args"`
	}
	return Define("git", "Run one git command that changes the repository, such as add, commit, switch or stash; with exec, git's data is read-only. "+
		"There is no shell, no editor and no hook.", `"args": {"type": "array", "items": {"type": "string"}, "description": "such as [\"commit\", \"-m\", \"Fix the parser\"]"}`,
		[]string{"args"}, func(_ context.Context, in input) (Call, error) {
			args := []string(in.Args)
			if len(args) > 0 && args[0] == "git" {
				args = args[1:]
			}
			if len(args) == 0 || strings.HasPrefix(args[0], "-") && (args[0] != "-C" || len(args) < 3 || strings.HasPrefix(args[2], "-")) {
				return Call{}, errors.New("args must start with a git command; the only option before it can be -C DIR")
			}
			request := permission.GitRequest(args)
			request.Dir = box.Request.Dir
			return Call{request, func(ctx context.Context) (string, error) { return runGit(ctx, box, args) }}, nil
		})
}

func runGit(ctx context.Context, box *Box, args []string) (string, error) {
	own := box.Beside(box.Request.Actor)
	r := &own.Request
	r.Command, r.Config.Sandbox.GitWrite = append([]string{"git"}, args...), r.Trust == trust.Full
	r.Confine = &workspace.Confinement{Home: "git", Read: []string{"**"}, Write: []string{"**"}}
	r.Config.Sandbox.Env = append(slices.Clone(r.Config.Sandbox.Env), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_EDITOR=false", "GIT_TERMINAL_PROMPT=0")
	program := "git"
	if r.Config.Sandbox.Image == "system" { // PATH may lead into the project
		program = cmp.Or(paths.Program("git", r.UntrustedDirs()), "/usr/bin/git")
	}
	output, err := runToEnd(ctx, own, slices.Concat([]string{program, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}, args), defaultTimeout)
	_, closeErr := own.Close(map[bool]int{true: 1}[err != nil])
	return output, errors.Join(err, closeErr)
}
