package tools

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"larb/policy/permission"
	shellline "larb/policy/shell"
	"larb/policy/trust"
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
// sandbox is a fresh one, in which git takes no setting or program from the private home or a planted
// repository. Only a nested one that is in the index can still have its settings obeyed.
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
			if len(args) == 0 || strings.HasPrefix(args[0], "-") {
				return Call{}, errors.New("args must start with a git command, and not with an option")
			}
			request := permission.GitRequest(args)
			request.Dir = box.Request.Dir
			return Call{request, func(ctx context.Context) (string, error) { return runGit(ctx, box, args) }}, nil
		})
}

func runGit(ctx context.Context, box *Box, args []string) (string, error) {
	own := box.Beside(box.Request.Actor)
	r := &own.Request
	r.Command = append([]string{"git"}, args...)
	script, err := shellline.FromArgs(r.Command)
	if err != nil {
		return "", err
	}
	// The gate asks about no command that only reads, so such a one gets nothing to write.
	r.Config.Sandbox.GitWrite = r.Trust == trust.Full && !script.Commands[0].ReadOnly()
	r.Config.Sandbox.Env = append(slices.Clone(r.Config.Sandbox.Env), "HOME=/tmp", "PATH=/usr/local/bin:/usr/bin:/bin",
		"GIT_DIR="+r.Project.Path+"/.git", "GIT_WORK_TREE="+r.Project.Path, "GIT_SSH_COMMAND=ssh -F /dev/null", "GIT_EDITOR=false", "GIT_TERMINAL_PROMPT=0")
	output, err := runToEnd(ctx, own, slices.Concat([]string{"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false",
		"-c", "diff.ignoreSubmodules=dirty", "-c", "submodule.recurse=false"}, args), defaultTimeout)
	_, closeErr := own.Close(map[bool]int{true: 1}[err != nil])
	return output, errors.Join(err, closeErr)
}
